"""BLEU and chrF through `compare` and through a study, against sacrebleu's own figures."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from evenhand.core.errors import InputError
from evenhand.judges import Ruling

sacrebleu = pytest.importorskip("sacrebleu")

WORDS = ("the", "ferry", "leaves", "at", "noon,", "and", "our", "train", "is", "late", "again.")
LOT = random.Random(0)
REFERENCES = [" ".join(LOT.choices(WORDS, k=LOT.randint(6, 15))) for _ in range(30)]
OUTPUTS = {
    arm: [" ".join(w for w in one.split() if LOT.random() < kept) or "no" for one in REFERENCES]
    for arm, kept in (("old", 0.7), ("new", 0.9))
}
SAMPLES = pd.DataFrame(
    {"sample_id": range(30), "prompt": [f"Line {n}" for n in range(30)], "reference": REFERENCES}
)


def compared(aggregate, **options):
    arms = {a: pd.DataFrame({"sample_id": range(30), "output": o}) for a, o in OUTPUTS.items()}
    return evenhand.compare(SAMPLES, arms, aggregate=aggregate, **options).report


def studied(aggregate, **keys):
    def says(arm):
        pd.DataFrame({"sample_id": range(30), "output": OUTPUTS[arm]}).to_csv(f"{arm}.csv")
        return {"model": {"provider": "recorded", "id": arm, "outputs": {"path": f"{arm}.csv"}}}

    config = {"name": "lines", "samples": SAMPLES, "arms": {arm: says(arm) for arm in OUTPUTS}}
    config |= {"varies": ["model"], "metric": {"aggregate": aggregate}}
    return evenhand.run(config | keys).report


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("way", [compared, studied])
@pytest.mark.parametrize(("aggregate", "other"), [("bleu", "chrf"), ("chrf", "exact")])
def test_the_figure_and_the_signature_are_sacrebleus(way, aggregate, other):
    report, metric = way(aggregate, judge=other), getattr(sacrebleu, aggregate.upper())()
    for arm, outputs in OUTPUTS.items():
        expected = metric.corpus_score(outputs, [REFERENCES]).score
        assert report.arms[arm].score == pytest.approx(expected)
    assert report.protocol.judge.signature == (signature := str(metric.get_signature()))
    if way is studied:
        protocol = json.loads(Path(".evenhand/studies/lines/out/protocol.json").read_bytes())
        assert protocol["judge"]["signature"] == signature


def no_counts(sample, reply):
    return reply.text == sample.reference


def other_counts(sample, reply):
    return Ruling(float(reply.text == sample.reference), counts=(1, 2, 3, 4))


@pytest.mark.parametrize("way", [compared, studied])
@pytest.mark.parametrize(
    ("aggregate", "judge"),
    [("bleu", other_counts), ("chrf", other_counts), ("macro_f1", no_counts)],
)
def test_counts_that_do_not_fit_are_refused(way, aggregate, judge):
    with pytest.raises(InputError, match=r"needs .* the judge"):
        way(aggregate, judge=judge)
