"""Tables of results that could be misread with no word of warning."""

import json

import pytest

import evenhand
from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.data.results.recording import Wanted
from evenhand.models.backends.logs import read_results

N = range(12)


@pytest.fixture
def saved(tmp_path):
    def save(name, rows):
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps(rows))
        return path

    return save


@pytest.fixture
def read(saved):
    def rows(document, with_scores=True):
        source = Source(path=str(saved("arm", document)))
        return list(read_results(Wanted(source=source, with_scores=with_scores)).rows())

    return rows


def test_lists_are_draws_each_with_its_own_ending(read):
    row = {"sample_id": 1, "output": ["x", "y"], "score": [True, 0], "cost_usd": 3}
    rows = read([row | {"finish_reason": ["length", "abort"]}])
    assert [(r.repeat, r.output, r.score, r.truncated, r.status, r.cost_usd) for r in rows] == [
        (0, "x", 1, True, None, 1.5),
        (1, "y", 0, False, "error", 1.5),
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"output": ["x"], "score": [1]}, [(0, "x")]),
        ({"output": ["x", "y"], "score": 1}, [(0, "x")]),
        ({"output": ["x", "y"], "repeat": 1}, [(2, "x"), (3, "y")]),
        ({"output": [{"a": 1}]}, [(0, '[{"a": 1}]')]),
        ({"output": []}, [(0, "")]),
        ({"score": [1, 0]}, [(0, None), (1, None)]),
    ],
)
def test_what_counts_as_a_draw(read, cells, expected):
    assert [(row.repeat, row.output) for row in read([{"sample_id": 1} | cells])] == expected


def test_lists_of_unlike_length_are_refused(read):
    with pytest.raises(InputError, match="row 1: output lists 2 and score lists 3"):
        read([{"sample_id": 1, "output": ["x", "y"], "score": [1, 0, 1]}])


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ({"finish_reason": "ERROR", "status": "ok"}, "error"),
        ({"finish_reason": {"type": "abort"}}, "error"),
        ({"stop_reason": "cancelled"}, "error"),
        ({"finish_reason": "FinishReason.RECITATION"}, "content_filter"),
        ({"finish_reason": "stop", "stop_reason": "error"}, None),
    ],
)
def test_a_finish_reason_gives_the_status(read, cells, status):
    assert read([{"sample_id": 1, "output": "So far"} | cells])[0].status == status


def test_rows_are_found_beside_settings(read):
    rows = [{"sample_id": n, "output": "x"} for n in N]
    settings = {"model": "m", "temperature": 0, "output": "runs/", "gpus": [{"name": "a"}]}
    assert len(read(settings | {"items": rows})) == len(N)
    assert len(read({"sample_id": 1, "output": "x", "turns": [{"output": "y"}] * 2})) == 1
    with pytest.raises(InputError, match="--rows: dev, test"):
        read(settings | {"dev": rows, "test": rows})


def test_rows_with_no_id_are_matched_by_input(saved):
    rows = [{"problem": f"Twice {n}?", "output": str(2 * n)} for n in N]
    samples = [{"sample_id": n, "prompt": f"Twice  {n}?", "reference": 2 * n} for n in N]
    arms = {"a": saved("a", rows), "b": saved("b", rows[::-1])}
    report = evenhand.compare(saved("s", samples), arms, judge="number").report
    assert [arm.n_ok for arm in report.arms.values()] == [len(N)] * 2
    with pytest.raises(InputError, match="several samples ask"):
        evenhand.compare(saved("s", [*samples, samples[0] | {"sample_id": "z"}]), arms)


def test_one_input_twice_is_two_draws_unless_its_choices_differ(read):
    rows = read([{"question": "Which?", "choices": c, "score": 1} for c in ("ab", "cd", "ab")])
    assert rows[0].sample_id == rows[2].sample_id != rows[1].sample_id
    assert [row.repeat for row in rows] == [0, 0, 1]
    with pytest.raises(InputError, match="row 2 has no sample_id and no question"):
        read([{"question": "Which?", "score": 1}, {"score": 1}])


@pytest.mark.parametrize(
    ("column", "ours", "theirs", "warns"),
    [
        ("Problem", "a{n}", "b{n}", True),
        ("aufgabe", "Verdopple die Zahl {n}.", "Verdopple die Zahl {moved}.", True),
        ("frage", "Was ist zweimal {n}?", "Was ist dreimal {n}?", True),
        ("question", "What is {n}?", "What  is {n}? ", False),
        ("rationale", "I think that it is {n}.", "It must surely be {n}.", False),
        ("answer", "{n}", "{moved}", False),
    ],
)
def test_other_questions_under_one_id_are_caught(saved, column, ours, theirs, warns):
    def rows(text):
        texts = (text.format(n=n, moved=(n + 1) % len(N)) for n in N)
        return [{"sample_id": n, column: one, "score": n % 2} for n, one in enumerate(texts)]

    arms = {"a": saved("a", rows(ours)), "b": saved("b", rows(theirs))}
    codes = {found.code for found in evenhand.compare(arms=arms).report.findings}
    assert ("questions_differ" in codes) == warns


def test_a_single_arm_is_scored(saved, tmp_path):
    arms = {"a": saved("a", [{"sample_id": n, "score": n % 2} for n in N])}
    report = evenhand.compare(arms=arms, out_dir=tmp_path / "out").report
    assert (report.arms["a"].n_ok, len(report.comparisons)) == (len(N), 0)
    with pytest.raises(InputError, match="Give an arm"):
        evenhand.compare(arms={})
