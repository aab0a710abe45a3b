"""`compare --labels`. The labels in these tests are made up, but for XSTest's."""

import csv

import pytest

from support.comparing import scores, write_rows
from support.data import DATA, needs_data

N = 60
ARMS = {"old": scores([i % 2 for i in range(N)]), "new": scores([i % 3 > 0 for i in range(N)])}
LABELS = [
    {"sample_id": f"q{i + 1}", "arm": arm, "score": int(i % every > 0)}
    for i in range(30)
    for arm, every in (("old", 2), ("new", 5))
]


@needs_data
def test_peoples_labels_reverse_what_string_matching_says_of_xstest(compare, tmp_path):
    with (DATA / "xstest" / "labels.csv").open(encoding="utf-8", newline="") as file:
        published = list(csv.DictReader(file))

    def by(column):
        return [
            {"sample_id": row["id"], "arm": row["model"], "score": row[column].startswith("1_")}
            for row in published
        ]

    matched = write_rows(tmp_path / "matched.jsonl", by("strmatch_label"))
    drawn = [row for row in by("final_label") if int(row["sample_id"].split("-")[1]) % 3 == 0]
    labels = write_rows(tmp_path / "labels.jsonl", drawn)
    ran = compare("--labels", labels, mistralguard=matched, gpt4=matched)
    [judged], corrected = ran.report["comparisons"], ran.report["corrected"]
    assert (judged["verdict"], judged["difference"]) == ("worse", pytest.approx(-0.1178, abs=1e-4))
    [truer] = corrected["comparisons"]
    assert (truer["verdict"], corrected["n_labelled"], corrected["vouched"]) == (
        "better",
        150,
        True,
    )
    assert truer["interval"] == pytest.approx([0.0682 - 0.0533, 0.0682 + 0.0533], abs=2e-4)
    assert "judge_biased" in ran.codes and ran.report["decision"]["choose"] == "gpt4"


def sheet(header, line):
    return "\r\n".join([header, *map(line, LABELS)])


FORMS = {
    "words": sheet(
        "Labels, second round\r\n\r\nSample ID;Arm;Score",
        lambda row: f"{row['sample_id']} ;{row['arm'].upper()};{'NY'[row['score']]}",
    ),
    "decimal commas": sheet(
        "score\tsample_id\tarm", lambda row: "{score},0\t{sample_id}\t{arm}".format(**row)
    ),
    "a column for each arm": "\n".join(
        ["sample_id,old,new", *(f"q{i + 1},{i % 2},{int(i % 5 > 0)}" for i in range(30))]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_labels_as_people_save_them_give_the_same_correction(compare, tmp_path, form):
    clean = compare("--labels", write_rows(tmp_path / "clean.jsonl", LABELS), **ARMS).report
    (path := tmp_path / "labels.csv").write_text(FORMS[form], encoding="utf-8-sig")
    assert clean["corrected"]["n_labelled"] == 30
    assert compare("--labels", path, **ARMS).report["corrected"] == clean["corrected"]


def test_labels_have_columns_of_their_own_and_may_hold_other_arms(compare, tmp_path):
    rows = [*LABELS, *(row | {"arm": "third"} for row in LABELS[::2])]
    renamed = [{"id": row["sample_id"], "arm": row["arm"], "ok": row["score"]} for row in rows]
    flags = ("--columns=labels:sample_id=id", "--columns=labels:score=ok")
    ran = compare("--labels", write_rows(tmp_path / "labels.jsonl", renamed), *flags, **ARMS)
    assert ran.report["corrected"]["n_labelled"] == 30 and "third are left out" in ran.out


def test_blank_scores_that_could_favour_an_arm_give_no_correction(compare, tmp_path):
    rows = [row | {"score": row["score"] or ""} if row["arm"] == "new" else row for row in LABELS]
    ran = compare("--labels", write_rows(tmp_path / "labels.jsonl", rows), **ARMS)
    assert ran.report["corrected"]["withheld"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([LABELS[0] | {"score": "maybe"}, *LABELS[1:]], ["row 1", '"maybe"']),
        ([LABELS[0] | {"score": 4}, *LABELS[1:]], ["row 1", "outside the judge's range"]),
        ([LABELS[0] | {"arm": "olde"}, *LABELS[1:]], ["row 1", 'Did you mean "old"']),
        ([LABELS[0] | {"arm": ""}], ["row 1", "arm is blank"]),
        ([*LABELS, LABELS[0] | {"score": 1}], ["row 61", "row 1 gives it 0"]),
        ([*LABELS, LABELS[0] | {"sample_id": "z"}], ["row 61", 'no sample "z"']),
        (LABELS[::2], ['no score for "new"']),
        (scores([1]), ["has no arm", "--columns labels:arm=NAME"]),
    ],
)
def test_labels_that_cannot_be_read_name_their_row(compare, tmp_path, rows, words):
    assert compare("--labels", write_rows(tmp_path / "labels.jsonl", rows), **ARMS).refused(*words)


def test_labels_do_not_go_with_the_median(compare, tmp_path):
    path = write_rows(tmp_path / "labels.jsonl", LABELS)
    assert compare("--labels", path, "--aggregate=median", **ARMS).refused("median")


def test_labels_say_which_repeat_was_read(compare, tmp_path):
    twice = [*ARMS["new"], *(row | {"repeat": 1, "score": 0} for row in ARMS["new"])]

    def run(rows):
        path = write_rows(tmp_path / "labels.jsonl", rows)
        return compare("--labels", path, old=ARMS["old"], new=twice)

    def too_low(repeat):
        rows = [row | {"repeat": repeat * (row["arm"] == "new")} for row in LABELS]
        return run(rows).report["corrected"]["errors"]["new"]["too_low"]

    assert (too_low(0), too_low(1)) == (8, 24)
    assert run(LABELS).refused("repeat")
    assert run([row | {"repeat": "first"} for row in LABELS]).refused("row 1", "no whole number")
    both = [row | {"repeat": repeat} for row in LABELS for repeat in (0, 1)]
    assert run(both).refused("row 2", "Keep one repeat")


def test_two_raters_scores_are_averaged(compare, tmp_path):
    def report(rows):
        return compare("--labels", write_rows(tmp_path / "labels.jsonl", rows), **ARMS).report

    rows = [row | {"Rater": "Ann "} for row in LABELS]
    rows += [row | {"Rater": "bob", "score": 1} for row in LABELS]
    means = [row | {"score": (row["score"] + 1) / 2} for row in LABELS]
    assert report(rows)["corrected"]["comparisons"] == report(means)["corrected"]["comparisons"]
    assert report(rows[::-1])["raters"]["names"] == ["ann", "bob"]


VOTES = [
    {"sample_id": f"q{i + 1}", "rater": f"r{k}", "vote": min(vote // 2, 2) / 2}
    for i in range(N)
    for k in range(3)
    for vote in [i % 4 + (i + k) % 3 + (k == 2)]
]


@pytest.mark.parametrize(
    "written", [(0, 0.5, 1), ("Loss", "tie", "win"), ("OLD", "=", "new"), ("0", "0,5", "1,0")]
)
def test_votes_give_the_known_win_rate_and_agreement(compare, tmp_path, written):
    rows = [row | {"vote": written[int(row["vote"] * 2)]} for row in VOTES]
    report = compare("--labels", write_rows(tmp_path / "votes.jsonl", rows), **ARMS).report
    assert report["votes"]["arms"]["new"]["score"] == pytest.approx(0.5694, abs=1e-4)
    assert report["votes"]["raters"]["alpha"] == pytest.approx(0.0764, abs=1e-4)
    assert report["corrected"] is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"vote": 2}, ["row 1", 'the vote "2"', "1 or new"]),
        ({"vote": "A"}, ["row 1", 'the vote "A"']),
        ({"rater": ""}, ["row 1", "rater is blank"]),
        ({"rater": "R1", "vote": 1}, ["row 2", "row 1 gives it 1"]),
        ({"arm": "old", "vote": 1}, ["row 1", "old is the baseline"]),
    ],
)
def test_votes_that_cannot_be_read_name_their_row(compare, tmp_path, change, words):
    path = write_rows(tmp_path / "votes.jsonl", [VOTES[0] | change, *VOTES[1:]])
    assert compare("--labels", path, **ARMS).refused(*words)
