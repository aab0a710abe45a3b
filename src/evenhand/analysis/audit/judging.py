"""Checks that the scores measure the arms."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, tally
from evenhand.analysis.findings import SHOWN, finding
from evenhand.analysis.phrases import count, in_task, listed, percent
from evenhand.analysis.stats.inference import mean_difference
from evenhand.core.records.findings import Finding

FEWEST_AT_FLOOR = 20
MOST_SERVED = 100
CHECK_THE_SETUP = "Read some outputs, and check the prompt, `extract` and the judge."


def judge_position_bias(study: Aligned) -> Iterator[Finding]:
    """Find a pairwise judge that favours the reply in one position."""
    for arm in study.arms:
        first, second = (arm.mean(arm.rows[name]) for name in ("shown_first", "shown_second"))
        shown = ~np.isnan(first - second)
        lead = (first - second)[shown]
        if len(lead) and abs(lead.mean()) >= 0.1 and mean_difference(lead, win=1.0).p_value < 0.01:
            message = (
                f"Over {count(len(lead), 'sample')}, the judge prefers {arm.name} "
                f"{percent(first[shown].mean())} of the time when it is shown first, and "
                f"{percent(second[shown].mean())} when second. Both orders are averaged, which "
                "pulls the result towards a tie. Use a stronger judge or a sharper rubric."
            )
            samples = shown & (first != second)
            yield finding("judge_position_bias", arm.name, message, study.first_ids(samples))


def floor_or_ceiling(study: Aligned) -> Iterator[Finding]:
    """Report it where all arms score so near an end of the scale that no difference could show."""
    if study.protocol.judge is None:
        return
    scale = study.protocol.judge.scale
    if scale.low is None or scale.high is None:
        return
    best = scale.high if scale.better == "higher" else scale.low
    for task, samples in study.parts.items():
        samples = samples[study.common[samples]]
        # Among many small tasks, one is all right or all wrong by chance.
        if len(samples) < (FEWEST_AT_FLOOR if task else 1):
            continue
        for end in (scale.low, scale.high):
            gaps = (abs(arm.scores[samples].mean() - end) for arm in study.arms)
            if all(round(gap, 12) <= 0.02 * (scale.high - scale.low) for gap in gaps):
                which, remedy = (
                    ("best", "Use harder samples, and check that the answers have not leaked.")
                    if end == best
                    else ("worst", CHECK_THE_SETUP)
                )
                message = (
                    f"Every arm is within 2% of the {which} possible score{in_task(task)}, so the "
                    "task or the set-up is being measured, and a real difference would not show. "
                    f"{remedy}"
                )
                yield finding("floor_or_ceiling", None, message)
                break


def arm_at_floor(study: Aligned) -> Iterator[Finding]:
    """Find an arm that has the worst score on nearly every sample."""
    if study.protocol.judge is None:
        return
    scale = study.protocol.judge.scale
    worst = scale.low if scale.better == "higher" else scale.high
    if worst is None or study.protocol.judge.pairwise:
        return
    floors: dict[int, list[str | None]] = {}
    above = np.array([arm.ok & (arm.scores != worst) for arm in study.arms])
    for task, samples in study.parts.items():
        rose = above[:, samples].any(axis=1)
        for index in np.flatnonzero(~rose).tolist() if rose.any() else ():
            if study.arms[index].ok[samples].sum() >= FEWEST_AT_FLOOR:
                floors.setdefault(index, []).append(task)
    for index, tasks in sorted(floors.items()):
        arm, samples = study.arms[index], study.parts[tasks[0]]
        if arm.spec.strategy == "resize_only":
            continue
        rows = arm.ok_rows & np.isin(arm.positions, samples)
        shown = np.flatnonzero(rows & arm.rows["example"].notna().to_numpy())[:1]
        example = "".join(f" It wrote {text}." for text in arm.rows["example"].take(shown))
        others = f", and in {count(len(tasks) - 1, 'more task')}" if tasks[1:] else ""
        message = (
            f"{arm.name} gets the worst score on all {arm.ok[samples].sum():,} samples that it "
            f"answered{in_task(tasks[0])}{others}, and another arm does not. This usually "
            f"means that its answers are in the wrong format.{example} {CHECK_THE_SETUP}"
        )
        where = arm.positions[shown] if len(shown) else samples[arm.ok[samples]][:SHOWN]
        yield finding("arm_at_floor", arm.name, message, study.ids(where))


def judge_changed(study: Aligned) -> Iterator[Finding]:
    """Report it where the model behind a judge changed during the run.

    Each task of a suite may have a judge of its own.
    """
    if len({name for arm in study.arms for name in tally(arm.rows["judged_by"])}) < 2:
        return
    rows = pd.concat(arm.rows[["position", "judged_by"]].dropna() for arm in study.arms)
    for task, samples in study.parts.items():
        ours = rows[rows["position"].isin(samples)]
        served = _fullest(tally(ours["judged_by"].astype("category")))
        if len(served) > 1:
            odd = np.unique(ours["position"][ours["judged_by"].isin(served[1:])])
            message = (
                f"The judge{in_task(task)} was served as {listed(served)}, so the scores are not "
                "on one scale. Pin a dated model id or a digest for the judge, or run again with "
                "fresh calls."
            )
            yield finding("judge_changed", None, message, study.ids(odd[:SHOWN]))


def user_changed(study: Aligned) -> Iterator[Finding]:
    """Report it where the model that plays the user changed during the run."""
    served = list({name: None for arm in study.arms for name in tally(arm.rows["user_served"])})
    if len(served) > 1:
        message = (
            f"The simulated user was served as {listed(served)}, so the arms did not all meet the "
            "same user. Pin a dated model id or a digest for it, or run again with fresh calls."
        )
        yield finding("served_model_changed", None, message)


def _fullest(served: Iterable[str]) -> list[str]:
    """Keep the lists of judges' models that are no part of a longer list.

    A row names each of its judges but one whose call failed, and that is no change of judge.
    """
    parts = {names: Counter(names.split("; ")) for names in islice(served, MOST_SERVED)}
    return [names for names, own in parts.items() if not any(own < one for one in parts.values())]


def judge_unsteady(study: Aligned) -> Iterator[Finding]:
    """Report the samples that the judge scored differently when it was asked twice."""
    samples = np.logical_or.reduce(
        [arm.having(arm.rows["unsteady"].to_numpy()) for arm in study.arms]
    )
    if samples.any():
        message = (
            f"Asked twice, the judge changed its score in {count(samples.sum(), 'sample')} "
            "of those tried. So every score is partly random, and another run may give another "
            "verdict. Take out what is random in the judge, or seed it from the reply."
        )
        yield finding("judge_unsteady", None, message, study.first_ids(samples))


CHECKS = (
    judge_position_bias,
    floor_or_ceiling,
    arm_at_floor,
    judge_changed,
    user_changed,
    judge_unsteady,
)
