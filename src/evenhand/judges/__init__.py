"""Judges, their controls, and how the engine loads one."""

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Control, Reply, Ruling, Unparsable, accept, judge, reject
from evenhand.judges.loading import LoadedJudge, load_checker, load_judge

__all__ = [
    "Control",
    "LoadedJudge",
    "Reply",
    "Ruling",
    "Sample",
    "Unparsable",
    "accept",
    "judge",
    "load_checker",
    "load_judge",
    "reject",
]
