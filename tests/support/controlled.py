"""Putting a judge before its controls, with no study round it."""

from evenhand.core.store import Store
from evenhand.judges.controls.checking import face_controls
from evenhand.judges.request import in_this_process


def failed_controls(judge, samples, folder):
    judge = judge.for_samples(samples)
    report = face_controls(judge, samples, Store(folder), in_this_process, {}, "invalid_output")
    assert report.can_fail
    return [example for outcome in report.outcomes for example in outcome.examples]
