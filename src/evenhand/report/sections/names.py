"""Says what a study's scores are, and what a judge checks."""

import re
from collections.abc import Iterator
from importlib import import_module
from inspect import getdoc

from evenhand.analysis.phrases import OVER_REPLICATES
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.report import Report
from evenhand.judges.builtin import NAMES
from evenhand.report.sections.blocks import short

_AGGREGATES = {
    "win_rate": "win rate",
    "pass_at_k": "chance that one of {k} tries is right (pass@{k})",
    "pass_all_k": "chance that all of {k} tries are right",
    "bleu": "BLEU of the whole corpus",
    "chrf": "chrF of the whole corpus",
    "macro_f1": "macro-F1 of all samples together",
}
_OF_A_CORPUS = {"bleu": "BLEU", "chrf": "chrF"}
"""The judges whose mean a reader would take for the corpus's figure."""
_METHODS = {
    "Tango": "Tango's score interval, for paired right/wrong results",
    "paired t with two extra differences": (
        "a paired t-test, with one win and one loss added so that few samples cannot look certain"
    ),
    "paired t": "a paired t-test",
    "cluster-robust t": "a t-test over groups of samples",
    "jackknife,": "a jackknife with",
    OVER_REPLICATES: ", widened for the spread between replicates",
}
"""Plainer words for the parts of a comparison's `method`. A longer part stands before its start."""
_WEIGHT = re.compile(r"\.?( \(weight [^()\s]+\))$", re.MULTILINE)


def method(name: str) -> str:
    """Describe a comparison's statistical method."""
    return re.sub("|".join(_METHODS), lambda found: _METHODS[found[0]], name)


def criteria(judge: JudgeInfo) -> str:
    """Put a model judge's criteria on one line, with each weight inside its own sentence."""
    return " ".join(_WEIGHT.sub(r"\1.", judge.criteria or "").split())


def aggregate(report: Report) -> str:
    """Name how the scores are summed up, to follow `the`."""
    judge = report.protocol.judge
    if report.aggregate == "mean" and judge and (name := sentence_level(judge)):
        return name
    return _AGGREGATES.get(report.aggregate, report.aggregate).format(k=report.protocol.metric.k)


def metric(report: Report) -> str:
    """Name a report's score with its judge, to follow `the`."""
    rules = report.protocol
    judges = {task.judge.name for task in rules.tasks or () if task.judge}
    if not rules.judge or rules.judge.name in _OF_A_CORPUS:
        return aggregate(report)
    if judges - {rules.judge.name}:
        return f"{aggregate(report)}, by each task's own judge"
    return f"{aggregate(report)}, by {short(rules.metric.primary or rules.judge.name)}"


def sentence_level(judge: JudgeInfo) -> str | None:
    """Name the mean of a BLEU or a chrF over single replies. None for any other judge."""
    name = _OF_A_CORPUS.get(judge.name) if judge.sha256 or judge.signature else None
    return name and f"mean sentence-level {name}"


def judge_meaning(judge: JudgeInfo, report: Report | None = None) -> str:
    """Say in a sentence what a judge checks. `report` is given for the judge that decides.

    Scores that came with the results have no hash, and may share a built-in judge's name.
    """
    if judge.criteria:
        return f"{judge.model} judges by: {short(criteria(judge))}"
    if report and report.aggregate in _OF_A_CORPUS:
        return f"The {aggregate(report)}, from 0 to 100."
    if name := sentence_level(judge):
        name = aggregate(report) if report else name
        return f"The {name}, of replies scored one by one. It is not the corpus's figure."
    if judge.sha256 and judge.name in NAMES:
        module = import_module(f"evenhand.judges.builtin.{judge.name}")
        if doc := getdoc(getattr(module, judge.name)):
            return " ".join(doc.partition("\n\n")[0].replace("`", "").split())
    return f"The score is based on {judge.operands}."


def signature(report: Report) -> Iterator[str]:
    """Yield sacrebleu's signature, without which a BLEU or a chrF cannot be set beside another."""
    rules = report.protocol
    own = (rules.judge, *(task.judge for task in rules.tasks or ()))
    for one in dict.fromkeys(judge.signature for judge in own if judge and judge.signature):
        yield f"sacrebleu's signature: {one}"
