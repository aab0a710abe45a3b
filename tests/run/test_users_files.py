"""A slip loses nothing, and a damaged file's error names the cause and the remedy."""

import pytest

LEDGER = "ledger/one-word-answers.protocol.jsonl"


@pytest.mark.parametrize(
    "typo",
    ["samples.limt=3", "judge=exakt", "judge.ignore_cas=true", "arms.few-shot.prompt=few-shut",
     "samples.columns={prompt:qestion}", "extract=(a", "model.provider=opnai"],
)  # fmt: skip
def test_a_typo_in_an_override_leaves_the_last_run_as_it_was(here, study, typo):
    here("run").exits(0)
    names = ("out/report/report.json", "params.yaml", "dvc.lock", "out/protocol.json")
    before = [study.read(name) for name in names]
    here("run", typo).exits(3)
    assert [study.read(name) for name in names] == before
    here("claim", "new", "mine").exits(0)


def test_a_last_line_with_no_end_is_not_run_into_by_the_next(here, study):
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    files = (LEDGER, "reproductions/mine/history.jsonl")
    for name in files:
        study.write(name, "\ufeff" + study.read(name).rstrip())
    here("claim", "rerun", "mine").exits(0)
    here("run", "judge=contains").exits(1)
    assert [len(study.read(name).splitlines()) for name in files] == [2, 2]
    here("claim", "audit").exits(0)


def test_merge_marks_and_an_empty_epoch_file_are_named(here, study):
    here("run").exits(0)
    line = study.read(LEDGER)
    study.write(LEDGER, f"<<<<<<< HEAD\n{line}=======\n{line}>>>>>>> theirs\n")
    text = here("run").exits(3).text
    assert f"{LEDGER}, row 1 holds the marks of a git merge conflict. Delete the lines" in text
    study.write(LEDGER, line)

    (epoch := next(study.root.glob(".evenhand/epochs/*"))).write_bytes(b"")
    assert f"{epoch.name} is empty. It only says" in here("run").exits(3).text
    epoch.unlink()
    here("run").exits(0)
