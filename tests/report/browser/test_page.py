"""report.html in Chromium."""

import csv
import io
import random
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from evenhand import compare
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.protocol import Unaligned
from evenhand.core.records.samples import Sample
from support import reported, showcase
from support.comparing import write_rows
from support.reported import ARABIC, HOSTILE, finished, page_of, row, sums
from support.servers import program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def tab():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable).new_page()


@pytest.fixture
def visit(tab):
    """Opens a report. The test fails if it fetches anything, logs anything or runs an output."""
    seen, opened = [], []
    listeners = {
        "request": lambda request: (
            request.url.startswith(("data:", "blob:")) or seen.append(request.url)
        ),
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error.message),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def go(path, width=1200, media="screen", scheme="light", view=""):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=media, color_scheme=scheme)
        tab.goto("about:blank")
        opened.append(path.as_uri())
        tab.goto(path.as_uri() + view)
        return tab

    go.seen = seen
    yield go
    hacked = tab.evaluate("window.hacked")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (set(seen), hacked) == (set(opened), None)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return page_of(reported.text_study(tmp_path_factory.mktemp("text")))


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    kinds = ("migration", "suite", "labelled", "many_arms")
    return {kind: getattr(showcase, kind)(tmp_path_factory.mktemp(kind)) for kind in kinds}


def listed(page):
    return page.locator("article h4").all_text_contents()


def search(page, words):
    page.get_by_label("Search").fill(words)
    return listed(page)


def choose(page, menu, option):
    page.locator(f"#{menu}").select_option(label=option)
    return listed(page)


def test_the_first_screen_has_the_decision_the_picture_the_findings_and_every_measure(
    visit, studies
):
    page = visit(studies["migration"].page)
    expect(page.locator("#decision")).to_have_text(studies["migration"].report.decision.why)
    expect(page.locator("#decision strong")).to_have_text("Choose small:")
    expect(page.locator("#glance tbody tr").last).to_contain_text("90% breached")
    for part in ("#decision", "figure", "#findings", "#glance table"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)


def test_what_a_study_lacks_takes_no_room(visit, text):
    page = visit(text)
    ids = "#glance, #other-measures, #corrected-by-labels, #tasks, #early-stop, #task:visible"
    assert page.locator(ids).count() == 0


def test_the_corrected_verdict_is_drawn_first_and_labels_stand_by_their_outputs(visit, studies):
    page = visit(studies["labelled"].page)
    expect(page.locator("header .bar .named small")).to_have_text(["corrected", "judge alone"])
    expect(page.locator("header .bar .value small")).to_have_text(["better", "worse"])
    page.locator("#corrected-by-labels a").last.click()
    expect(page.locator("#view")).to_have_text("wordy judged too low")
    expect(page.locator(".arm").nth(1).locator(".badge")).to_have_text(["✗ score 0", "✓ label 1"])


def test_the_forest_plot_has_each_task_and_then_the_mean(visit, studies):
    bars = visit(studies["suite"].page).locator("#tasks .bar")
    names = ["sums", "dates", "logic", "word_sorting", "Mean over tasks"]
    assert sorted(bars.locator(".named").all_text_contents()[:-1]) == sorted(names[:-1])
    expect(bars.nth(3)).to_contain_text("worse")
    expect(bars.last).to_contain_text(names[-1])


def test_a_difference_and_the_margin_are_drawn_where_the_axis_says(visit, text):
    plot = visit(text).locator("figure").first

    def ends(locator):
        box = locator.first.bounding_box()
        return box["x"], box["x"] + box["width"]

    zero, twenty = (sum(ends(plot.get_by_text(tick, exact=True))) / 2 for tick in ("0", "+20"))

    def points(selector):
        return [20 * (x - zero) / (twenty - zero) for x in ends(plot.locator(selector))]

    assert points(".margin") == pytest.approx([-5, 5], abs=0.5)
    assert points(".interval") == pytest.approx([15.4, 44], abs=1)
    assert sum(points("circle")) / 2 == pytest.approx(30, abs=0.5)


def test_samples_are_filtered_by_disagreement_and_status(visit, text):
    page = visit(text)
    assert choose(page, "show", "Arms disagree (24)")[:5] == ["q0", "q1", "q2", "q4", "q30"]
    assert choose(page, "show", "Worst score in every arm (10)")[0] == "q50"
    assert choose(page, "show", "new regressed, counting failures (3)") == ["q0", "q1", "q2"]
    assert choose(page, "status", "refused (1)") == ["q2"]
    assert choose(page, "show", "new improved (0)") == []
    expect(page.get_by_role("status")).to_have_text("0 of 60 samples.")


def test_search_reaches_every_sample_and_opens_what_it_found(visit, text):
    page = visit(text)
    assert search(page, "59 + 590") == ["q59"]
    assert search(page, "مصر") == search(page, "geography") == ["q0"]
    assert search(page, ".*") == search(page, "(") == search(page, "reference") == []
    assert search(page, "CARRY  nothing") == ["q3"]
    expect(page.locator("details[open] mark")).to_have_text("carry nothing")


def test_a_card_shows_each_arms_prompt_as_it_was_sent(visit, text):
    page = visit(text)
    search(page, "q59")
    for summary in page.get_by_text("Prompt as sent").all():
        summary.click()
    texts = ["You are old.", "What is 59 + 590?", "You are new.", "What is 59 + 590?"]
    expect(page.locator(".arm details .text")).to_have_text(texts)


def test_right_to_left_text_starts_at_the_right(visit, text):
    output = visit(text).get_by_text(ARABIC)
    left_of = """(element, at) => {
        const range = new Range();
        range.setStart(element.firstChild, at);
        range.setEnd(element.firstChild, at + 1);
        return range.getBoundingClientRect().x;
    }"""
    lefts = [output.evaluate(left_of, at) for at in (0, ARABIC.index("C"), len(ARABIC) - 1)]
    box = output.bounding_box()
    assert lefts == sorted(lefts, reverse=True)
    assert lefts[0] > box["x"] + box["width"] - 20


def test_the_keyboard_alone_searches_filters_unfolds_and_lists_more(visit, text):
    page = visit(text)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.locator("nav a").first.focus()
    press(*["Tab"] * (page.locator("nav a").count() - 1), "Enter", "Tab", "q", "3")
    assert len(listed(page)) == 11
    press("Backspace", "Backspace", "Tab", "ArrowDown")
    assert len(listed(page)) == 24
    press("ArrowUp", *["Tab"] * 5, "Enter")
    expect(page.get_by_text("geography")).to_be_visible()
    page.locator("summary").last.focus()
    press("Tab", "Enter")
    assert len(listed(page)) == 50
    expect(page.locator("article").nth(25)).to_be_focused()


def test_on_a_phone_nothing_is_wider_than_the_screen(visit, text):
    page = visit(text, width=340)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    old, new = (page.locator(".arm").nth(i).bounding_box() for i in (0, 1))
    assert (old["x"], old["y"] < new["y"]) == (new["x"], True)


def test_dark_mode_is_dark_on_a_screen_and_light_in_print(visit, text):
    def brightness(page):
        return Image.open(io.BytesIO(page.screenshot())).convert("L").resize((1, 1)).tobytes()[0]

    assert brightness(visit(text, scheme="dark")) < 60
    page = visit(text, scheme="dark", media="print")
    assert brightness(page) > 200
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator("#filters")).to_be_hidden()


def test_hostile_text_stays_text_wherever_it_stands(visit, tmp_path):
    samples = [Sample(f"{i}{HOSTILE}", HOSTILE, HOSTILE, columns={HOSTILE: HOSTILE}) for i in "01"]
    rows = [row(HOSTILE, 1, reason=HOSTILE, thinking=HOSTILE), row("\x1b[2J", reason=HOSTILE)]
    name = "<img src=pixel.png>"
    workspace = finished(
        tmp_path,
        samples,
        {name: rows, "b' onload='x": rows},
        question=HOSTILE,
        unaligned=(Unaligned(name, HOSTILE, HOSTILE),),
        metric={"blind_spots": (HOSTILE,)},
    )
    page = visit(page_of(workspace), width=340)
    assert len(search(page, "<img src")) == 2
    for place in ("h1", "#blind-spots li", "#not-aligned td", ".asked > .text", ".output > .text"):
        assert page.locator(place).first.text_content() == HOSTILE
    expect(page.get_by_text("␛[2J").first).to_be_visible()
    assert [page.locator(tag).count() for tag in ("img", "script", "style")] == [0, 2, 1]
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_policy_would_stop_markup_that_got_through(visit, text, tmp_path):
    path = tmp_path / "tampered.html"
    markup = "<main><script>window.hacked = 1</script>"
    path.write_bytes(text.read_bytes().replace(b"<main>", markup.encode()))
    assert listed(visit(path))
    assert "Content Security Policy" in visit.seen.pop()


def test_images_are_shown_as_thumbnails_with_each_step(visit, tmp_path):
    page = visit(page_of(reported.image_study(tmp_path)))
    assert search(page, "photo-1") == ["photo-1"]
    page.get_by_text("Steps (2)").last.click()
    expect(page.locator("img")).to_have_count(5)
    expect(page.locator(".step .badge")).to_have_text(["score 0.88", "score 0.75"])
    widths = "images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))"
    assert page.locator("img").evaluate_all(widths) == [320] * 5
    search(page, "")
    assert choose(page, "status", "invalid_output (1)") == ["photo-2"]
    expect(page.get_by_text("drawing.svg, 77 bytes, no preview")).to_be_visible()


def test_an_agents_trajectory_and_files_are_shown_and_searched(visit, tmp_path):
    page = visit(page_of(reported.agent_study(tmp_path)))
    assert choose(page, "show", "Arms disagree (1)") == search(page, "onerror") == ["task-2"]
    hasty = page.locator(".arm").last
    expect(hasty.locator(".step b")).to_have_text(["1. action", "2. tool", "3. action", "4. tool"])
    expect(hasty.locator(".step .badge")).to_have_text("error")
    expect(hasty.get_by_text("hit a cap")).to_be_visible()
    assert hasty.locator(".code").first.text_content() == HOSTILE


def test_repeats_are_averaged_and_a_lower_score_can_be_the_better(visit, tmp_path):
    arms = {
        "old": [[row("a", 4), row("b", 2)], [row("a", 4), row("b", 2)]],
        "new": [[row("c", 3), row("d", 3)], [row("c", 1), row("d", 2)]],
    }
    judge = JudgeInfo("errors", scale=Scale(0, None, "lower"))
    page = visit(page_of(finished(tmp_path, sums(2), arms, judge=judge)))
    assert choose(page, "show", "new improved (1)") == ["q1"]
    expect(page.locator(".output > .text")).to_have_text(["a", "b", "c", "d"])


def test_compare_shows_what_the_audit_failed_and_a_finding_leads_to_its_sample(visit, tmp_path):
    samples = [{"sample_id": f"q{i}", "prompt": f"Say {i}.", "reference": i} for i in range(12)]
    old = [{"sample_id": f"q{i}", "output": f"A: {i}"} for i in range(12)]
    new = [old[0], old[1] | {"input_sha256": "0" * 64}, *old[3:]]
    paths = [
        write_rows(tmp_path / f"{i}.jsonl", rows) for i, rows in enumerate((samples, old, new))
    ]
    compare(paths[0], {"old": paths[1], "new": paths[2]}, extract=r"A: (\d+)").write(tmp_path)
    page = visit(tmp_path / "report.html")
    assert choose(page, "status", "missing (1)") == ["q2"]
    page.get_by_role("link", name="q1", exact=True).first.click()
    expect(page.locator("article h4")).to_have_text(["q1"])
    expect(page.locator("article .badge")).to_have_text(["✓ score 1", "input_mismatch"])
    expect(page.locator(".read").first).to_have_text("1")


def test_the_address_holds_the_view_through_a_reload(visit, text):
    page = visit(text)
    choose(page, "show", "new improved (21)")
    before = search(page, "q3")
    page.get_by_role("link", name="Scores").click()
    page.get_by_role("link", name="Outputs").click()
    page = visit(text, view="#" + page.url.partition("#")[2])
    assert listed(page) == before == [f"q{i}" for i in range(30, 40)]
    expect(page.get_by_label("Search")).to_have_value("q3")
    page.get_by_role("link", name="q31").click()
    assert page.url.endswith("report.html#sample=q31")
    page.reload()
    assert listed(page) == ["q31"]
    expect(page.locator("article")).to_be_in_viewport()


@pytest.mark.parametrize("view", ["show=constructor&arm=%", "status=x&in=y&at=z", "measure=m&q=["])
def test_an_address_that_means_nothing_breaks_nothing(visit, text, view):
    expect(visit(text, view=f"#{view}").get_by_role("status")).to_contain_text("of 60 samples")


def test_back_takes_the_menu_and_the_list_back_together(visit, text):
    page = visit(text)
    choose(page, "show", "new regressed (1)")
    choose(page, "show", "Arms disagree (24)")
    for name, n in (("new regressed (1)", 1), ("All samples (60)", 25)):
        page.go_back()
        expect(page.locator("#show option:checked")).to_have_text(name)
        expect(page.locator("article")).to_have_count(n)


def counts_agree(page):
    """Follows each count's link, and holds the count against the list and any menu that it set."""
    followed = page.evaluate("""() => [...document.querySelectorAll("td a")].map((link) => {
        history.replaceState(null, "", link.hash);
        dispatchEvent(new HashChangeEvent("hashchange", {newURL: location.href}));
        return [link.hash, link.textContent, document.getElementById("count").textContent];
    })""")
    counts = [one for one in followed if "%" not in one[1]]
    assert [one for one in counts if not one[2].startswith(f"{one[1]} of ")] == []
    return " ".join(address for address, _, _ in counts)


def test_the_filter_menu_has_the_counts_of_the_tables(visit, text):
    page = visit(text)
    for section, words in (("scores", ""), ("full-set", ", counting failures")):
        for link, change in ((-2, "improved"), (-1, "regressed")):
            count = page.locator(f"#{section} td a").all()[link]
            count.click()
            named = f"new {change}{words} ({count.text_content()})"
            expect(page.locator("#show option:checked")).to_have_text(named)
    assert "reason=" in counts_agree(page)


@pytest.mark.parametrize(
    ("kind", "key"), [("migration", "measure="), ("suite", "task="), ("labelled", "too-low")]
)
def test_every_count_leads_to_just_its_samples(visit, studies, kind, key):
    assert key in counts_agree(visit(studies[kind].page))


@pytest.mark.parametrize("metric", [{}, {"aggregate": "pass_at_k", "k": 2}])
def test_counts_of_repeats_labels_and_slices_lead_to_their_samples(visit, tmp_path, metric):
    draw = random.Random(0).choice
    samples = [Sample(f"q{i}", columns={"level": draw([1, "a&b", None])}) for i in range(30)]

    def reply(i):
        named = {"true_label": "xy"[i % 2], "label": draw(["x", "y", None])}
        return showcase.reply(i, draw([0, 1, 1, None]), attempts=draw([1, 1, 2]), **named)

    # A confusion matrix counts rows, so only a study with no repeats has one here.
    def repeats(i):
        return [reply(i) | {"true_label": None, "reason": None} for _ in range(3)]

    arms = {name: list(map(repeats if metric else reply, range(30))) for name in "ab"}
    shown = showcase.shown(tmp_path, samples, arms, metric=metric | {"breakdown": ("level",)})
    followed = counts_agree(visit(shown.page))
    assert all(key in followed for key in ("column=", "retried=", "set=" if metric else "truth="))


def test_twelve_long_names_leave_the_choice_the_title_tables_and_legend_readable(visit, studies):
    report, page = studies["many_arms"].report, visit(studies["many_arms"].page)
    expect(page.locator("#decision strong")).to_have_text(f"Choose {report.decision.choose}:")
    expect(page.locator("#decision strong")).to_be_in_viewport(ratio=1)
    assert page.locator("h1").bounding_box()["height"] < 70
    for place in ("#scores tbody th", ".legend li"):
        boxes = [one.bounding_box() for one in page.locator(place).all()[:12]]
        assert len(boxes) == 12
        assert all(box["height"] < 40 for box in boxes)
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(one => one.scrollWidth <= one.clientWidth)"
    )


def test_the_baseline_is_marked_in_every_table_that_names_it(visit, studies):
    for kind, name in (("migration", "large"), ("suite", "direct"), ("labelled", "terse")):
        heads = visit(studies[kind].page).locator("th").all_inner_texts()
        named = [" ".join(head.split()) for head in heads if head.startswith(name)]
        assert len(named) > 2
        assert set(named) == {f"{name} baseline"}


def test_a_long_output_shows_what_the_judge_read_and_its_end_and_unfolds(visit, tmp_path):
    lines = "".join(f"Step {i}: 142 is not it.\n" for i in range(100, 250))
    output = f"{lines}So it is 42.\n{lines}The end."
    arms = {"a": [showcase.reply(0, 1, output=output, read="42")]}
    page = visit(showcase.shown(tmp_path, sums(1), arms).page, view="#sample=q0")
    text = page.locator(".output > .text")
    expect(text.locator(".read")).to_be_in_viewport(ratio=1)
    assert text.locator(".read").evaluate("mark => mark.previousSibling.data").endswith("it is ")
    assert text.inner_text().endswith("The end.")
    assert text.evaluate("one => one.scrollHeight <= one.clientHeight && one.clientHeight < 700")
    for _ in range(2):
        text.get_by_role("button").first.click()
    assert text.inner_text() == output


def test_a_search_for_an_id_lists_that_sample_first(visit, tmp_path):
    samples = [Sample(name) for name in ("s10", "s11", "xs1", "s1", "s2")]
    page = visit(showcase.shown(tmp_path, samples, {"a": [showcase.reply(0, 1)] * 5}).page)
    assert search(page, "s1") == ["s1", "s10", "s11", "xs1"]


def test_the_arms_names_stay_as_a_table_scrolls_on_a_phone(visit, studies):
    page = visit(studies["many_arms"].page, width=360)
    table = page.locator("#scores .scroll").last
    before = table.locator("tbody th").first.bounding_box()
    assert table.evaluate("one => { one.scrollLeft = 9999; return one.scrollLeft }") > 100
    assert table.locator("tbody th").first.bounding_box() == before
    assert before["width"] < 180
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_filtered_samples_are_saved_as_csv_in_which_no_text_is_a_formula(visit, tmp_path):
    texts = ["=1+1", " @SUM(A1)", "+1", "-2+3", "\t=1", 'He said "a,b"\n北京', "-5"] * 5
    arms = {
        "old": [showcase.reply(i, i > 0) for i in range(35)],
        "=new": [showcase.reply(i, 0, output=text) for i, text in enumerate(texts)],
    }
    page = visit(showcase.shown(tmp_path, sums(35), arms).page)
    choose(page, "show", "=new regressed (34)")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    assert download.value.suggested_filename == "new-regressed.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = [one for one in csv.DictReader(file) if one["arm"] == "'=new"]
    assert [one["sample_id"] for one in saved] == [f"q{i}" for i in range(1, 35)]
    assert [one["output"] for one in saved[6:13]] == [f"'{text}" for text in texts[:5]] + texts[5:7]


def test_all_the_filtered_samples_are_shown_or_printed_under_the_filters_name(visit, text):
    page = visit(text)
    page.get_by_role("button", name="Show all").click()
    assert len(listed(page)) == 60
    assert len(choose(page, "show", "Intersection (58)")) == 25
    page.emulate_media(media="null")
    reader = [program("pdftotext"), "-", "-"]
    printed = subprocess.run(reader, input=page.pdf(), capture_output=True, check=True).stdout
    words = printed.decode().rpartition("Outputs")[2].split()
    assert words[:4] == ["Intersection", "58", "of", "60"]
    assert [f"q{i}" in words for i in range(60)] == [i not in (1, 2) for i in range(60)]


@pytest.mark.parametrize(("kind", "scheme"), [("migration", "light"), ("labelled", "dark")])
def test_axe_finds_nothing_serious(visit, studies, kind, scheme):
    page = visit(studies[kind].page, scheme=scheme, view="#q=q17")
    # With no preload it fetches no style sheet, which the page's policy would refuse.
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response
    assert found["passes"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in found["violations"]] == []
