import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.analysis.findings import finding
from evenhand.cli import execute
from evenhand.core.records.messages import Message
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.report.html import selection
from evenhand.report.html.page_data import MOST_CHARS, clipped, inert_json
from evenhand.report.html.plots import axis, plots
from support import comparing, reported
from support.analysed import analysed, paired, rows, written
from support.reported import answers, data_in, finished, page_of, row, sums

OLD, NEW = paired(10, 12, 1, 7)


def html(report, folder):
    written(report, folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def ids_in(page):
    return [sample["id"] for sample, _, _ in data_in(page)["samples"]]


def test_each_plot_stands_in_its_section(tmp_path):
    text = page_of(reported.checkpoint_study(tmp_path)).read_text(encoding="utf-8")
    parts = {part.partition('"')[0]: part for part in text.split('<section id="')}
    assert "Difference from the baseline, step-0" in text.partition("</header>")[0]
    assert "Score over training" in parts["checkpoints"]
    assert "Score against cost" in parts["cost"]
    assert "samples ended" in html(analysed({"a": [1, None]}), tmp_path)


def test_cost_is_in_tokens_unless_every_arm_has_a_price():
    def cost(**prices):
        arms = {
            name: rows(OLD, cost_usd=usd, input_tokens=5, output_tokens=2 + i)
            for i, (name, usd) in enumerate(prices.items())
        }
        [plot] = plots(analysed(arms))["Cost"]
        return plot.title, [round(point.x, 6) for point in plot.points]

    assert cost(a=0.01, b=0.02) == ("Score against cost", [0.3, 0.6])
    assert cost(a=0.01, b=None) == ("Score against tokens", [210, 240])


def test_under_a_critical_finding_no_plot_or_table_gives_a_verdict(tmp_path):
    report = analysed({"a": OLD, "b": NEW}, findings=[finding("input_mismatch", "b", "Seen.")])
    body = html(report, tmp_path).partition("<body>")[2]
    assert "points</b> <small>withheld" in body
    assert not re.search(r'>better<|class="[^"]*better', body)


@pytest.mark.parametrize(
    ("arms", "protocol"),
    [
        ({"a": [1]}, {}),
        ({"a": [1, None], "b": [None, 1]}, {}),
        ({"a": [None], "b": [None]}, {}),
        ({"a": [0.5] * 3, "b": [0.5] * 3}, {"metric": {"aggregate": "median"}}),
        ({"a": OLD, "b": NEW}, {"judge": None}),
        ({"a": OLD, "b": NEW}, {"metric": {"aggregate": "win_rate", "margin": 0.1}}),
    ],
)
def test_a_study_with_little_to_plot_still_gets_a_page(tmp_path, arms, protocol):
    report = analysed(arms, **protocol)
    text = html(report, tmp_path)
    assert report.decision.why[-20:] in text
    assert report.conclusion[:20] in text or report.level == "critical"
    assert "nan%" not in text


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=4))
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    made = axis("", values, str)
    assert 2 <= len(made.ticks) <= 8
    assert all(0 <= made.at(value) <= 100 for value in values)


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("</!\\\ud800")))
def test_no_text_can_end_the_data(text):
    encoded = inert_json(clipped(text))
    assert b"<" not in encoded
    assert json.loads(encoded) == text.encode(errors="backslashreplace").decode()


def test_a_long_text_keeps_both_ends_and_says_what_it_lost():
    text = clipped(f"start{'x' * MOST_CHARS}end")
    assert (text[:5], text[-3:]) == ("start", "end")
    assert "8 characters left out" in text


def test_too_many_samples_become_a_draw_in_manifest_order_and_the_page_says_so(
    tmp_path, monkeypatch
):
    workspace = finished(tmp_path, sums(100), {"a": answers([1] * 100)})
    assert "a random" not in page_of(workspace).read_text(encoding="utf-8")
    monkeypatch.setattr(selection, "MOST_SAMPLES", 20)
    page = page_of(workspace)
    numbers = [int(name[1:]) for name in ids_in(page)]
    assert numbers == sorted(numbers)
    assert numbers[0] < 25 < 75 < numbers[-1]
    assert "a random 20 of the 100 samples" in page.read_text(encoding="utf-8")


def test_a_page_that_grows_too_large_drops_whole_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_BYTES", 50_000)
    arms = {name: [row(name * 1000, 1)] * 100 for name in "ab"}
    samples = data_in(page_of(finished(tmp_path, sums(100), arms)))["samples"]
    assert 45_000 < len(inert_json(samples)) < 51_000
    assert all([arm[0]["output"][0] for arm in outputs] == ["a", "b"] for _, outputs, _ in samples)


def test_images_count_towards_the_size_and_each_is_held_once(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_BYTES", 6 * selection.THUMBNAIL_BYTES)
    data = data_in(page_of(reported.image_study(tmp_path)))
    assert len(data["samples"]) == 1
    assert len(data["thumbnails"]) == 5


def test_a_lost_image_has_no_preview_and_stops_nothing(tmp_path):
    workspace = reported.image_study(tmp_path)
    for path in (workspace.frozen / "files").iterdir():
        path.unlink()
    data = data_in(page_of(workspace))
    assert data["thumbnails"][data["samples"][0][0]["files"][0]["sha256"]] is None


def test_the_last_row_of_a_sample_and_repeat_is_the_one_shown(tmp_path):
    chosen, store = selection.Selection(1), Store(tmp_path)
    chosen.add_sample(0, Sample("q0"), store)
    for sample_id, output in (("q0", "first"), ("stray", "other"), ("q0", "last")):
        chosen.add_output("a", Row(sample_id=sample_id, status="ok", output=output), store)
    written(analysed({"a": [1]}), tmp_path, chosen)
    assert data_in(tmp_path / "report.html")["samples"][0][1] == [[{"output": "last"}]]


def test_an_output_has_its_own_reference_where_its_options_were_shuffled(tmp_path):
    chosen, store = selection.Selection(1), Store(tmp_path)
    chosen.add_sample(0, Sample("q0", reference="A"), store)
    for arm in "AB":
        row = Row(sample_id="q0", status="ok", reference=arm)
        chosen.add_output(arm, row, store, sent=[Message("user", "Which?")])
    written(analysed({"A": [1], "B": [1]}), tmp_path, chosen)
    outputs = data_in(tmp_path / "report.html")["samples"][0][1]
    assert [one.get("reference") for [one] in outputs] == [None, "B"]


def test_compare_writes_the_same_page_anywhere_and_ends_by_naming_it(tmp_path, capsys):
    pages = []
    for folder in (tmp_path / "here", tmp_path / "there"):
        folder.mkdir()
        files = {"samples": comparing.sums(), "a": comparing.answers(9), "b": comparing.answers(30)}
        samples, a, b = (comparing.write_rows(folder / f"{n}.jsonl", r) for n, r in files.items())
        flags = [f"--samples={samples}", f"--arm=a={a}", f"--arm=b={b}", f"--out-dir={folder}"]
        assert execute(["compare", *flags]) == 0
        assert capsys.readouterr().out.endswith(f"{folder / 'report.html'}\n")
        pages.append(folder / "report.html")
    assert pages[0].read_bytes() == pages[1].read_bytes()
    assert len(ids_in(pages[0])) == 40
