"""Several raters, votes, and the draw in suites and repeats. A script gives every answer."""

import csv
import io
import re
from collections import Counter

import openpyxl
import pytest

from evenhand.cli.labelling import label_outputs
from evenhand.core.errors import InputError
from evenhand.core.files import read_json
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.protocol import Protocol, Replicate, Task
from evenhand.core.records.samples import Sample
from evenhand.engine import report
from evenhand.engine.ledger.cases import ruled_on
from evenhand.engine.ledger.label_lines import check_labels, labels_file, rater_named
from evenhand.engine.ledger.labels import add_labels, current_labels, open_questions
from evenhand.engine.ledger.questions import draw
from evenhand.repo.review.sheets import export, read_returned
from support import drafts
from support.reported import answers, finished, row, sums

N = 30
ARMS = {"alpha": answers([1] * 10 + [0] * 20), "omega": answers([0] * 5 + [1] * 25)}
"""Their outputs are equal on q5 to q9."""
PAIRWISE = JudgeInfo("llm", pairwise=True, criteria="Which adds up?")


def ran(root, arms=ARMS, samples=None, **protocol):
    workspace = finished(root, samples or sums(len(next(iter(arms.values())))), arms, **protocol)
    return workspace, read_json(workspace.protocol, Protocol)


def give(at, score, rater="", pairwise=False, n=1000):
    asked = open_questions(*at, n, rater, pairwise)
    add_labels(*at, (one.label(score(one)) for one in asked), rater)
    return asked


def right(question):
    return float(question.result.output == question.sample.reference)


def better(cells):
    a, b = (cells[name] == cells["reference"] for name in ("reply A", "reply B"))
    return "tie" if a == b else "A" if a else "B"


def workbook(at, name, answer, rater="", pairwise=False, n=1000):
    export(*at, open_questions(*at, n, rater, pairwise), path := at[0].root / name, rater)
    return filled(path, answer)


def filled(path, answer):
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows()
    for cells in rows:
        cells[-1].value = answer({h.value: c.value for h, c in zip(header, cells, strict=True)})
    book.save(path)
    return path


def take(at, path, rater=""):
    returned = read_returned(*at, path, rater=rater)
    return add_labels(*at, returned.labels, returned.rater)


def shown(at, monkeypatch, capsys, typed, pairwise=False):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    label_outputs(*at, open_questions(*at, 100, "ann", pairwise), "ann")
    return capsys.readouterr().out


def test_raters_who_disagree_are_kept_apart_and_averaged(tmp_path):
    at = ran(tmp_path)
    give(at, right, "ann")
    assert len(give(at, lambda _: 1.0, "bob", n=10)) > 10
    give(at, lambda _: 0.0, n=1)
    labels = current_labels(*at)
    first, second, *_, last = labels.drawn
    assert (first, second, len(labels.drawn)) == ("q16", "q22", N)
    assert [labels.scores["alpha"][one] for one in (first, second)] == [1 / 3, 0.5]
    assert labels.scores["omega"][last] == (int(last[1:]) >= 5)
    assert list(labels.raters) == ["", "ann", "bob"]
    assert sum(map(len, labels.raters["ann"].values())) == 60
    assert labels.copies == tuple(("omega", f"q{i}") for i in range(5, 10))
    assert len(labels_file(*at, "ann").read_text().splitlines()) == 55


@pytest.mark.parametrize("pairwise", [False, True])
def test_two_raters_workbooks_give_the_same_report_in_either_order(tmp_path, pairwise):
    exact = better if pairwise else lambda cells: int(cells["output"] == cells["reference"])
    lazy = "A" if pairwise else "yes"
    reports = []
    for order in (1, -1):
        at = ran(tmp_path / str(order))
        sheets = [
            workbook(at, "ann.xlsx", exact, "ann", pairwise),
            workbook(at, "bob.xlsx", lambda _: lazy, "bob", pairwise, n=24),
        ]
        for sheet in sheets[::order]:
            take(at, sheet)
        made = report.run(at[0]).report
        raters = made.votes.raters if pairwise else made.raters
        assert raters.names == ("ann", "bob")
        assert raters.alpha < 0.5
        reports.append((at[0].report / "report.json").read_bytes())
    assert reports[0] == reports[1]


def test_one_sheet_can_be_copied_to_two_raters_but_a_named_one_is_its_raters(tmp_path):
    at = ran(tmp_path)
    plain = workbook(at, "plain.xlsx", lambda _: "yes")
    assert take(at, plain, "ann") == take(at, filled(plain, lambda _: "no"), "bob") == 55
    with pytest.raises(InputError, match=r"raters.ann\.jsonl.*--rater NAME"):
        take(at, plain, "ann")
    with pytest.raises(InputError, match='names the rater "cy", and --rater names "di"'):
        take(at, workbook(at, "cy.xlsx", lambda _: "no", "cy"), "di")


def test_a_raters_name_is_one_file_however_it_is_typed():
    assert rater_named(" Jose\u0301  K ") == rater_named("josé k") == "josé-k"
    assert rater_named("राम") == "राम"
    for typed in ("", "../x", ".git", "a/b", "a\\b", "NUL", "a:b", "x" * 41):
        with pytest.raises(InputError, match="cannot name"):
            rater_named(typed)


def test_votes_are_blind_in_random_order_and_equal_replies_tie_unasked(tmp_path):
    at = ran(tmp_path)
    path = workbook(at, "votes.xlsx", better, pairwise=True)
    header, *rows = openpyxl.load_workbook(path).active.values
    assert header == ("item", "input", "reference", "reply A", "reply B", "question", "vote")
    assert not re.search("alpha|omega", str(rows))
    assert take(at, path) == 25
    labels = current_labels(*at)
    expected = {f"q{i}": 0 if i < 5 else 0.5 if i < 10 else 1 for i in range(N)}
    assert labels.votes.scores == {"omega": {one: expected[one] for one in labels.votes.drawn}}
    assert (len(labels.votes.raters[""]["omega"]), labels.drawn) == (25, ())
    assert not re.search("alpha|omega", labels_file(*at).read_text())
    # The votes are of the replies, so they outlast a swap of the arms.
    swapped = current_labels(*ran(tmp_path, dict(reversed(ARMS.items())))).votes
    assert swapped.scores == {"alpha": {one: 1 - expected[one] for one in swapped.drawn}}


def test_a_rater_who_always_takes_the_first_reply_favours_no_arm(tmp_path):
    at = ran(tmp_path, {"a": [row("old", 1)] * 300, "b": [row("new", 1)] * 300})
    give(at, lambda _: 1.0, pairwise=True)
    assert 120 < sum(current_labels(*at).votes.scores["b"].values()) < 180


def test_votes_and_labels_share_a_file_and_a_pair_with_a_failure_is_not_asked(tmp_path):
    arms = {"a": [row(""), row("x", 1), row("x", 1)], "b": [row("y", 0), row(""), row("y", 0)]}
    at = ran(tmp_path, arms)
    assert [one.sample.sample_id for one in give(at, lambda _: 0.5, pairwise=True)] == ["q2"]
    assert len(give(at, lambda _: 1.0)) == 4
    labels = current_labels(*at)
    assert (labels.votes.scores, labels.votes.n_outdated) == ({"b": {"q2": 0.5}}, 0)
    assert (labels.scores["a"], labels.n_outdated) == ({"q1": 1, "q2": 1}, 0)


def test_on_a_terminal_b_is_a_vote_and_u_goes_back(tmp_path, monkeypatch, capsys):
    at = ran(tmp_path, judge=PAIRWISE)
    asked = open_questions(*at, 100, "ann", True)
    text = shown(at, monkeypatch, capsys, "a\nu\nb\nt\n", pairwise=True)
    assert re.search(r"(?s)Which adds up.*Reply A:.*Reply B:", text)
    assert not re.search("alpha|omega|Ruling", text)
    votes = current_labels(*at).votes.scores["omega"]
    won = list(asked[0].replies.values())[1] is asked[0].result
    assert [votes[one.sample.sample_id] for one in asked[:2]] == [won, 0.5]
    with pytest.raises(InputError, match="is no answer"):
        shown(at, monkeypatch, capsys, "1\n", pairwise=True)


def test_a_sheet_of_the_wrong_kind_or_of_both_kinds_is_refused(tmp_path):
    at = ran(tmp_path)
    scores = workbook(at, "scores.xlsx", lambda _: "yes")
    with pytest.raises(InputError, match=r'the vote "yes" cannot be read\. Write A, B or tie'):
        take(at, votes := workbook(at, "votes.xlsx", lambda _: "yes", pairwise=True))
    items = [openpyxl.load_workbook(one).active["A2"].value for one in (scores, votes)]
    with (tmp_path / "both.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("item", "score"), (items[0], "1"), (items[1], "A")])
    with pytest.raises(InputError, match=r"row 3.*both scores and votes"):
        take(at, tmp_path / "both.csv")
    with pytest.raises(InputError, match="--pairwise"):
        take(ran(tmp_path, judge=PAIRWISE), scores)


def test_votes_need_no_verdict_to_correct_and_labels_do(tmp_path):
    at = ran(tmp_path, metric={"aggregate": "median"})
    give(at, lambda _: 1.0, "ann", pairwise=True)
    check_labels(*at)
    give(at, right, "ann")
    with pytest.raises(InputError, match=r"median.*raters.ann\.jsonl"):
        check_labels(*at)


def test_one_repeat_is_drawn_blind_and_a_failed_one_as_often(tmp_path):
    repeats = [row("first", 1), row(""), row("third", 0)]
    at = ran(tmp_path, {"a": [repeats] * 300, "b": [row("only", 1)] * 300})
    give(at, lambda one: float(one.result.output != "third"))
    labels = current_labels(*at)
    assert list(labels.repeats) == ["a"]
    assert all(75 < n < 125 for n in Counter(labels.repeats["a"].values()).values())
    drawn = labels.repeats["a"].items()
    assert labels.scores["a"] == {one: float(at == 0) for one, at in drawn if at != 1}


def test_a_suites_tasks_take_turns_and_each_shows_its_own_criteria(tmp_path):
    sizes = {"big": 40, "small": 4}
    samples = [Sample(f"{task}/{i}", f"{task} {i}") for task in sizes for i in range(sizes[task])]

    def suite(small):
        judges = {"big": JudgeInfo("llm", criteria="Right?"), "small": JudgeInfo("llm", **small)}
        tasks = tuple(Task(name=name, n_samples=sizes[name], judge=judges[name]) for name in sizes)
        return ran(tmp_path, {"a": [row("x", 1)] * 44}, samples, tasks=tasks, judge=judges["big"])

    at = suite({"criteria": "Kind?"})
    assert [one[:3] for one in draw(*at)] == ["big", "sma"] * 4 + ["big"] * 36
    take(at, workbook(at, "suite.xlsx", lambda cells: int("Kind?" in cells["question"])))
    assert Counter(current_labels(*at).scores["a"].values()) == {0: 40, 1: 4}
    assert current_labels(*suite({"criteria": "Brief?"})).n_outdated == 4


def test_after_an_early_stop_only_the_samples_that_were_called_are_drawn(tmp_path):
    at = ran(tmp_path, {arm: [*rows[:12], *[[]] * 18] for arm, rows in ARMS.items()})
    for pairwise in (False, True):
        give(at, right, pairwise=pairwise)
    labels = current_labels(*at)
    assert set(labels.drawn) == {f"q{i}" for i in range(12)} >= set(labels.votes.drawn)


def test_a_review_sets_a_replicate_beside_the_baselines_own(tmp_path):
    arms = {f"{arm}--{k}": [row(f"{arm} {k}", 0.5)] for arm in "ab" for k in (0, 1)}
    specs = {
        name: {"replicate": Replicate(of=name[0], index=int(name[-1]), label=name, shared=True)}
        for name in arms
    }
    at = ran(tmp_path, arms, specs=specs, judge=PAIRWISE)
    pairs = [(one.result.output, one.rival.output) for arm in arms for one in ruled_on(*at, arm)]
    assert pairs == [("b 0", "a 0"), ("b 1", "a 1")]


def calling(id, order=7):
    return row("", 1, tool_calls=(ToolCall(id, "refund", {"order": order}),))


def test_a_rater_sees_tool_calls_and_a_label_is_of_their_arguments(tmp_path, monkeypatch, capsys):
    asked = ToolCall("c", "find", {"name": "Bo"})
    log = (Message("assistant", "", tool_calls=(asked,)), Message("tool", "7", answers=asked))
    samples = [Sample("q0", messages=log)]
    at = ran(tmp_path, {"a": [calling("one")], "b": [calling("two")]}, samples)
    text = shown(at, monkeypatch, capsys, "y\n")
    assert '[tool call] find({"name":"Bo"})' in text
    assert '[tool call] refund({"order":7})' in text
    assert current_labels(*at).scores == {"a": {"q0": 1}, "b": {"q0": 1}}
    changed = ran(tmp_path, {"a": [calling("one")], "b": [calling("two", 8)]}, samples)
    assert [one.arm for one in open_questions(*changed, 1, "ann")] == ["b"]


def test_a_rater_sees_a_conversation_without_the_arms_prompt(tmp_path, monkeypatch, capsys):
    def talked(first):
        turns = ["Hi", "Logged", "As alpha words it", first, "And then?", "Bye"]
        roles = ["user", "assistant"] * 3
        return [row("Bye", 1, transcript=tuple(map(Message, roles, turns)))]

    sample = Sample("q0", messages=(Message("user", "Hi"), Message("assistant", "Logged")))
    at = ran(tmp_path, {"a": talked("Hello"), "b": talked("Go away")}, [sample])
    text = shown(at, monkeypatch, capsys, "t\n", pairwise=True)
    assert re.search(r"Turn 1, assistant:\n  \| Go away\nReply ., Turn 2, user:\n.*And then", text)
    assert "alpha" not in text
    assert text.count("Logged") == 1


@pytest.mark.slow
def test_two_raters_work_merges_in_git_with_no_conflict(here, study):
    here("run").exits(0, 1)
    study.commit()
    start = study.call("git", "rev-parse", "HEAD").text.strip()
    for rater, answer in (("Ann", "yes"), ("Bob", "no")):
        study.call("git", "checkout", "-qfb", rater, start).exits(0)
        said = here("label", f"--rater={rater}", f"--export={rater}.xlsx").exits(0).text
        assert "last run: one-word-answers" in said
        filled(study.root / f"{rater}.xlsx", lambda _, answer=answer: answer)
        here("label", f"--import={rater}.xlsx").exits(0, 1)
        study.commit()
        (study.root / f"{rater}.xlsx").unlink()
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    study.call("git", *who, "merge", "--no-edit", "Ann").exits(0)
    here("run").exits(0, 1)
    assert study.report["raters"]["names"] == ["ann", "bob"]
    here("label", "--rater=cy", "--export=cy.xlsx").exits(0)
    here("label", "--import", str(filled(study.root / "cy.xlsx", lambda _: "no"))).exits(0, 1)
    here("claim", "new", "rated").exits(0, 1)
    assert (study.root / "reproductions/rated/ledger/one-word-answers.raters/cy.jsonl").exists()


@pytest.mark.slow
def test_a_study_with_a_home_is_labelled_by_name_after_another_has_run(here, study, server):
    drafts.in_repo(study, server, drafts.sums(range(24)))
    study.edit("conf/study/sums.yaml", "name: sums\n", "name: sums\nhome: studies/sums\n")
    here("run", "+study=sums").exits(0, 1)
    here("run", "+study=sums", "name=other", "home=null").exits(0, 1)
    here("label", "+study=sums", "--pairwise", "--rater=ann", "--export=votes.xlsx").exits(0)
    filled(study.root / "votes.xlsx", better)
    here("label", "+study=sums", "--import=votes.xlsx").exits(0, 1)
    made = read_json(study.root / "studies/sums/out/report/report.json", dict)
    assert made["votes"]["raters"]["names"] == ["ann"]
    assert "would change nothing" in here("review", "+study=sums", "model=ollama").exits(3).text


def test_votes_on_a_drawn_repeat_overturn_a_pairwise_judge_in_a_suite(tmp_path):
    samples = [Sample(f"{task}/{i}", f"{task} {i}") for task in "st" for i in range(40)]
    tasks = tuple(Task(name=name, n_samples=40) for name in "st")
    arms = {"a": [[row("good", 0.5)] * 2] * 80, "b": [[row("glib", 1), row("smug", 1)]] * 80}
    at = ran(tmp_path, arms, samples, judge=PAIRWISE, tasks=tasks)
    give(at, lambda one: float(one.replies["Reply A"].output == "good"), "ann", True, n=40)
    made = report.run(at[0]).report
    assert [one.comparisons[0].verdict for one in (made, made.corrected)] == ["better", "worse"]
    assert made.corrected.n_labelled == 40


@pytest.mark.parametrize(("n_arms", "times"), [(3, [2, 2, 2]), (5, [2, 2, 2, 4, 4])])
def test_the_baselines_reply_is_not_the_one_in_all_of_a_samples_pairs(tmp_path, n_arms, times):
    at = ran(tmp_path, {f"arm{n}": [row(f"reply {n}", 1)] * N for n in range(n_arms)})
    seen = {}

    def the_later(cells):
        seen.setdefault(cells["input"], Counter()).update([cells["reply A"], cells["reply B"]])
        return "A" if cells["reply A"] > cells["reply B"] else "B"

    take(at, workbook(at, "votes.xlsx", the_later, pairwise=True))
    assert [sorted(one.values()) for one in seen.values()] == [times] * N
    votes = current_labels(*at).votes
    assert (len(votes.drawn), votes.n_outdated, open_questions(*at, N, "", True)) == (N, 0, [])
    assert [list(one.values()) for one in votes.scores.values()] == [[1] * N] * (n_arms - 1)
