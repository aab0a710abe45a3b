"""report.html in Chromium."""

import csv
import io
import random
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from evenhand import compare
from evenhand.analysis.findings import finding
from evenhand.core.records.judging import JudgeInfo, Scale
from evenhand.core.records.labels import Labels
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.protocol import Unaligned
from evenhand.core.records.report import Change, Holdout
from evenhand.core.records.results import Part
from evenhand.core.records.samples import Sample
from support import reported, showcase
from support.analysed import written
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
    """Each study of the showcase is made once, when it is first asked for."""

    class Studies(dict):
        def __missing__(self, kind):
            return self.setdefault(kind, getattr(showcase, kind)(tmp_path_factory.mktemp(kind)))

    return Studies()


def listed(page):
    return page.locator("article h4").all_text_contents()


def search(page, words):
    page.get_by_label("Search").fill(words)
    return listed(page)


def choose(page, menu, option):
    page.locator(f"#{menu}").select_option(label=option)
    return listed(page)


def download(page, button):
    with page.expect_download() as saved:
        page.get_by_role("button", name=button).click()
    return saved.value.suggested_filename, saved.value.path().read_bytes().decode("utf-8-sig")


def rows_in(content):
    return list(csv.DictReader(io.StringIO(content, newline="")))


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
    ids += ", #standing, #tries, #held-out-part, #replicates, #grid, #cells, #checks-and-criteria"
    ids += ", #length, #peoples-votes, #what-changed, #left:visible, .parts, .turn, .code"
    assert page.locator(ids).count() == 0


def test_the_corrected_verdict_is_drawn_first_and_labels_stand_by_their_outputs(visit, studies):
    page = visit(studies["labelled"].page)
    expect(page.locator("header .bar .named small")).to_have_text(["corrected", "judge alone"])
    expect(page.locator("header .bar .value small")).to_have_text(["better", "does not decide"])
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

    # A link that the browser followed by itself would take the focus back a moment later.
    assert page.locator("nav a:not([href^='#'])").count() == 0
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
    for link, change in ((-2, "improved"), (-1, "regressed")):
        count = page.locator("#scores td a").all()[link]
        count.click()
        named = f"new {change}, counting failures ({count.text_content()})"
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
    name, content = download(page, "Save as CSV")
    assert name == "new-regressed.csv"
    saved = [one for one in rows_in(content) if one["arm"] == "'=new"]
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


@pytest.mark.parametrize(
    ("kind", "scheme"),
    [
        ("migration", "light"),
        ("labelled", "dark"),
        ("desk", "light"),
        *(
            pytest.param(kind, "dark", marks=pytest.mark.slow)
            for kind in ("seeds", "grid", "programs", "many_arms", "desk")
        ),
    ],
)
def test_axe_finds_nothing_serious(visit, studies, kind, scheme):
    page = visit(studies[kind].page, scheme=scheme, view="#q=17")
    # With no preload it fetches no style sheet, which the page's policy would refuse.
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response
    assert found["passes"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in found["violations"]] == []


def test_back_from_a_sample_returns_to_its_place_in_the_longer_list(visit, text):
    page = visit(text)
    page.get_by_role("button", name="Show more").click()
    page.locator("article").nth(39).locator("summary").first.click()
    link = page.get_by_role("link", name="q40", exact=True)
    link.scroll_into_view_if_needed()
    before = link.bounding_box()["y"]
    link.click()
    assert listed(page) == ["q40"]
    page.go_back()
    expect(page.locator("article")).to_have_count(50)
    expect(link).to_be_focused()
    assert page.locator("details[open]").count() == 1
    assert link.bounding_box()["y"] == pytest.approx(before, abs=2)
    page.reload()
    expect(page.locator("article")).to_have_count(50)
    expect(link).to_be_in_viewport()


def test_a_link_works_twice_and_a_search_keeps_the_reason_that_it_chose(visit, text):
    page = visit(text)
    for _ in range(2):
        page.get_by_role("row", name="no reply in 120 s").get_by_role("link").click()
        expect(page.locator("#view")).to_be_in_viewport()
    assert search(page, "q1") == choose(page, "status", "timeout (1)") == ["q1"]
    assert choose(page, "status", "Any status (1)") == ["q1"]
    expect(page.locator("#view")).to_have_text("no reply in 120 s in new · search “q1”")


def test_the_table_of_tasks_is_saved_from_the_page(visit, studies):
    page = visit(studies["suite"].page)
    expect(page.locator("#tasks")).to_contain_text("table.csv, table.tex and numbers.tex")
    for name in ("table.csv", "table.tex"):
        written = (studies["suite"].folder / name).read_text(encoding="utf-8")
        assert download(page, f"Save {name}") == (name, written)


def test_the_csv_of_a_judges_errors_has_the_label_and_the_samples_own_columns(visit, tmp_path):
    samples = [Sample(f"q{i}", "Why?", columns={"topic": f"t{i}", "score": 7}) for i in range(4)]
    arms = {name: [[showcase.reply(i, 1), showcase.reply(i, 0)] for i in range(4)] for name in "ab"}
    given = {name: {"q1": 1.0, "q2": 1.0} for name in arms}
    seen = {"q1": 0, "q2": 1}
    labels = Labels(scores=given, drawn=("q1", "q2"), repeats=dict.fromkeys(arms, seen))
    page = visit(showcase.shown(tmp_path, samples, arms, labels).page, view="#show=too-low&arm=b")
    rows = [one for one in rows_in(download(page, "Save as CSV")[1]) if one["arm"] == "b"]
    keys = ("sample_id", "score", "label", "topic", "sample's score")
    assert [[one[key] for key in keys] for one in rows] == [
        ["q2", "1", "", "t2", "7"],
        ["q2", "0", "1", "t2", "7"],
    ]


def test_a_figure_that_is_not_the_decisions_says_what_it_counts(visit, text, studies):
    page = visit(text)
    expect(page.locator("header .bar b")).to_have_text(["+30 points"])
    expect(page.locator("#decision")).to_contain_text("(+30 points, 95% interval")
    expect(page.locator("header figcaption")).to_contain_text("is made on all 60 samples")
    expect(page.locator("#scores .bar b")).to_have_text(["48.3%", "78.3%"])
    expect(page.locator("#other-ways-to-count")).to_contain_text("every arm answered 58 +34.5")
    cost = visit(studies["migration"].page).locator("#cost")
    expect(cost).to_contain_text("These figures count every reply that was recorded.")
    corrected = visit(studies["labelled"].page).locator("#corrected-by-labels")
    expect(corrected).to_contain_text("subtracting the scores can give another figure")


def test_an_arm_that_breaks_a_guardrail_is_marked_and_not_green(visit, studies):
    bars = visit(studies["migration"].page).locator("header .bar:not(.minor)")
    expect(bars.last).to_contain_text("breaks the format guardrail")
    assert bars.first.locator(".flaw").count() == 0
    red = bars.last.locator(".interval").evaluate("line => getComputedStyle(line).stroke")
    assert red == "rgb(179, 38, 30)"


def test_a_note_that_another_reading_changes_the_verdict_stands_open(visit, studies, tmp_path):
    codes = ("leakage", "route_differs", "mixed_access", "single_draw", "format_decides_verdict")
    *others, flips = (finding(code, None, f"Seen: {code}.") for code in codes)
    findings = (*others, replace(flips, level="note"))
    written(replace(studies["programs"].report, findings=findings), tmp_path)
    page = visit(tmp_path / "report.html")
    seen = [page.get_by_text(f"Seen: {code}.").is_visible() for code in codes]
    assert seen == [True, True, False, False, True]


def test_any_two_of_many_arms_stand_side_by_side(visit, studies):
    page = visit(studies["many_arms"].page)
    pair = [showcase.long_name(9), showcase.long_name(7)]
    page.get_by_label("Set this arm").select_option(pair[0])
    page.get_by_label("Beside this one").select_option(pair[1])
    page.locator("#show").select_option("show=disagree")
    page.reload()
    assert listed(page)
    for card in page.locator("article").all():
        assert card.locator("h5").all_text_contents() == pair
        assert sorted(card.locator(".badge").all_text_contents()) == ["✓ score 1", "✗ score 0"]
    page.get_by_label("Set this arm").select_option("")
    assert page.locator("article").first.locator("h5").count() == 12


def test_long_chinese_folds_and_a_rows_fields_stand_by_their_arm(visit, tmp_path):
    long = "这是一个很长的回答，没有任何空格或换行。" * 30
    row = {"sample_id": "q0", "prompt": "为什么？", "output": long, "score": 1, "topic": "why"}
    arms = {
        name: write_rows(tmp_path / f"{name}.jsonl", [row | {"note": f"by {name}"}])
        for name in "ab"
    }
    compare(None, arms, score="score").write(tmp_path)
    page = visit(tmp_path / "report.html", view="#sample=q0")
    assert len(page.locator(".output > .text").first.inner_text()) < len(long) / 2
    for summary in page.locator("article summary").all():
        summary.click()
    expect(page.locator(".asked details .text")).to_have_text(["why"])
    expect(page.locator(".arm").first).to_contain_text("by a")


def test_a_menu_counts_within_the_other_filters(visit, text):
    page = visit(text)
    assert len(search(page, "q3")) == 11
    assert len(choose(page, "show", "new improved (10)")) == 10
    expect(page.locator("#status option").first).to_have_text("Any status (10)")


@pytest.mark.parametrize("view", ["show=regressed&arm=nwe", "status=ok&in=nwe", "left=nwe"])
def test_a_link_with_a_mistyped_arm_says_so_and_lists_nothing(visit, text, view):
    page = visit(text, view=f"#{view}")
    expect(page.locator("#view")).to_have_text("This report has no arm named “nwe”")
    assert listed(page) == []


def test_on_a_phone_the_focus_is_never_under_the_sticky_column(visit, studies):
    page = visit(studies["many_arms"].page, width=360)
    table = page.locator("#samples .scroll").first
    first, *_, last = table.locator("tbody tr").first.get_by_role("link").all()
    last.focus()
    assert table.evaluate("one => one.scrollLeft") > 20
    first.focus()
    cover = table.locator("tbody th").first.bounding_box()
    assert first.bounding_box()["x"] >= cover["x"] + cover["width"]


def test_a_sections_link_takes_the_focus_there_and_keeps_the_list(visit, text):
    page = visit(text)
    page.get_by_role("button", name="Show more").click()
    page.get_by_role("link", name="Other ways to count").click()
    expect(page.get_by_role("heading", name="Other ways to count")).to_be_focused()
    assert len(listed(page)) == 50


def test_an_interval_in_the_cost_plot_shows_beyond_its_dot(visit, studies):
    plot = visit(studies["many_arms"].page).locator("#cost figure").first
    dot, ends = (plot.locator(one).first.bounding_box() for one in ("circle", ".ends"))
    assert dot["width"] < ends["width"] < 20
    assert ends["height"] > 2 * dot["height"]


def test_show_all_builds_a_long_list_bit_by_bit_and_lays_out_only_what_is_seen(visit, studies):
    page = visit(studies["migration"].page)
    at_once = page.evaluate("""() => {
        document.getElementById("all").click();
        return document.querySelectorAll("article").length;
    }""")
    assert at_once < 200
    expect(page.locator("article")).to_have_count(400)
    last = page.locator("article h4").last
    assert not last.evaluate("one => one.checkVisibility({contentVisibilityAuto: true})")
    page.keyboard.press("End")
    expect(page.locator("article").last).to_be_in_viewport()


def test_transcripts_stand_side_by_side_with_their_calls_parts_and_reasons(visit, studies):
    page = visit(studies["desk"].page, view="#sample=chat-1")
    expect(page.locator(".asked .text")).to_have_text(
        ["My kettle came with a cracked lid.", 'refund({"order":101})']
    )
    hasty, careful = page.locator(".arm").all()
    assert hasty.bounding_box()["y"] == careful.bounding_box()["y"]
    said = ["Order number?", "It is order 101.", "Refunded.", 'refund({"order":101})']
    expect(hasty.locator(".turn .text")).to_have_text(said)
    roles = ["assistant", "user", "assistant", "tool", "assistant"]
    expect(careful.locator(".turn > .label")).to_have_text(roles)
    assert "weight" not in hasty.get_by_role("listitem").first.text_content()
    missed = hasty.get_by_role("listitem").filter(has=page.get_by_label("not met"))
    expect(missed).to_have_text("✗checks the order weight 2It refunds without finding the order.")
    expect(hasty.locator(".field").last).to_have_text("toneIt is curt.")


def test_a_parts_rate_leads_to_the_samples_that_missed_it(visit, studies):
    page = visit(studies["desk"].page)
    page.locator("#checks-and-criteria").get_by_role("link", name="90%").click()
    assert listed(page) == ["chat-9", "chat-19", "chat-29"]
    row = rows_in(download(page, "Save as CSV")[1])[1]
    assert (row["not_met"], row["tone reason"]) == ("checks the order", "It is curt.")
    assert (row["tool_calls"], row["prompt"][:8]) == ('refund({"order":109})', "user: My")


def test_code_is_set_apart_from_prose_and_keeps_every_character(visit, studies):
    page = visit(studies["programs"].page, view="#sample=task-0")
    prompt, bare, fenced = page.locator("article .code").all_text_contents()
    assert ("def total" in prompt, bare[:9]) == (True, "    found")
    whole = page.locator(".output > .text").last.text_content()
    assert whole == f"A loop does it:\n{fenced}It is linear."


def test_new_kinds_of_text_stay_text_and_likelihoods_are_listed(visit, tmp_path):
    call = ToolCall("1", HOSTILE, {}, malformed=HOSTILE)
    turns = (Message("tool", HOSTILE), Message("assistant", HOSTILE, tool_calls=(call,)))
    result = {"transcript": turns, "tool_calls": (call,), "logprobs": (-1.234, -20.0)}
    fields = {"output": f"```{HOSTILE}\n{HOSTILE}", "parts": (Part(HOSTILE, 0.0, HOSTILE),)}
    arms = {"a": [showcase.reply(0, 1, result=result, **fields)]}
    page = visit(showcase.shown(tmp_path, sums(1), arms).page, width=340)
    assert page.locator("article").text_content().count(HOSTILE) == 10
    assert [page.locator(tag).count() for tag in ("img", "script", "style")] == [0, 2, 1]
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.locator("article")).to_contain_text("A −1.23 · B −20.00")


def test_replicates_are_plotted_and_each_output_names_its_own(visit, studies):
    page = visit(studies["seeds"].page, view="#sample=q3")
    assert page.locator("#replicates circle").count() == 10
    lora = page.locator(".arm").last
    lora.get_by_text("4 more replicates").click()
    expect(lora.locator(".heading .remark")).to_have_text(
        [f"replicate: seed {i}" for i in range(5)]
    )
    failed = [one == "timeout" for one in lora.locator(".heading .badge").all_text_contents()]
    assert failed == [False, True, False, False, False]
    assert "status=timeout" in counts_agree(page)


def test_an_interaction_puts_the_grids_cells_on_the_first_screen(visit, studies):
    page = visit(studies["grid"].page)
    expect(page.locator("#cells h2")).to_contain_text("The effect of model depends on prompt")
    expect(page.locator("#cells th")).to_have_text(
        ["model", "prompt: direct", "prompt: steps", "small", "large"]
    )
    expect(page.locator("#cells table")).to_be_in_viewport(ratio=1)


def test_a_sealed_look_says_which_it_is_and_leads_to_no_sample(visit, tmp_path):
    page = visit(showcase.drafts(tmp_path, holdout=Holdout.at(2)).page, view="#sample=q7")
    page.get_by_role("link", name="Held-out look 2 of 3: sealed").click()
    expect(page.get_by_role("heading", name="Held-out part")).to_be_focused()
    expect(page.locator("#outputs")).to_be_hidden()
    assert page.locator("td a, article, nav .outputs").count() == 0
    assert download(page, "Save table.csv")[1].startswith("task,n,current")


def test_a_diff_strikes_what_was_taken_out_and_shows_what_was_put_in(visit, studies, tmp_path):
    changes = (Change("prompt", "Say why.", f"Say {HOSTILE}."),)
    written(replace(studies["programs"].report, changes=changes), tmp_path)
    section = visit(tmp_path / "report.html").locator("#what-changed")
    assert section.locator("del, ins").all_text_contents() == ["why", HOSTILE]


def test_counts_of_votes_and_of_a_corpus_metric_lead_to_their_samples(visit, tmp_path):
    draw = random.Random(0).choice
    wins = [showcase.reply(i, 1, score=draw([0.0, 0.5, 1.0, 1.0])) for i in range(80)]
    voted = {"b": {f"q{i}": draw([wins[i]["score"]] * 3 + [0.0, 1.0]) for i in range(60)}}
    labels = Labels(scores={}, drawn=(), votes=Labels(scores=voted, drawn=tuple(voted["b"])))
    arms = {"a": [showcase.reply(i, 1, score=0.5) for i in range(80)], "b": wins}
    shown = showcase.shown(tmp_path, sums(80), arms, labels, judge=JudgeInfo("llm", pairwise=True))
    assert "too-high" in counts_agree(visit(shown.page))

    def classed(i):
        given = draw("xyz")
        return showcase.reply(i, given == "xyz"[i % 3], label=given, true_label="xyz"[i % 3])

    arms = {name: list(map(classed, range(60))) for name in "ab"}
    rules = {"judge": JudgeInfo("label"), "metric": {"aggregate": "macro_f1"}}
    assert "regressed" in counts_agree(
        visit(showcase.shown(tmp_path, sums(60), arms, **rules).page)
    )


def test_the_scores_counts_link_to_the_samples_that_the_decision_counts(visit, tmp_path):
    rights = {"old": [None] * 2 + [0] * 10 + [1] * 8, "new": [1] * 19 + [None]}
    arms = {arm: [showcase.reply(*one) for one in enumerate(own)] for arm, own in rights.items()}
    page = visit(showcase.shown(tmp_path, sums(20), arms).page)
    links = page.locator("#scores td a")
    assert links.all_text_contents() == ["18", "18", "10", "1"]
    for link in links.all():
        link.click()
        assert len(listed(page)) == int(link.text_content())


def test_the_menus_claim_no_section_and_no_samples_that_are_not_in_view(visit, studies):
    page = visit(studies["desk"].page)
    looks = "links => links.map((one) => getComputedStyle(one).color + getComputedStyle(one).font)"
    assert len(set(page.locator("nav a").evaluate_all(looks))) == 1
    page.locator("#checks-and-criteria a").last.click()
    expect(page.locator("#show option:checked")).to_have_text(
        "checks the order not met in careful (3)"
    )
    page.get_by_role("button", name="Clear filters").click()
    expect(page.locator("#show option:checked")).to_have_text("All samples (30)")
