"""Putting a judge before its controls, with no study round it."""

from evenhand.judges.controls import face_controls
from evenhand.judges.hearing import in_this_process
from evenhand.records.store import Store


def failed_controls(judge, samples, folder):
    judge = judge.for_samples(samples)
    report = face_controls(judge, samples, Store(folder), in_this_process, {}, "invalid_output")
    assert report.can_fail
    return [example for outcome in report.outcomes for example in outcome.examples]
