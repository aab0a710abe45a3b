"""Checks that the scores measure the arms."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from evenhand.analysis.align import Aligned, tally
from evenhand.analysis.findings import finding
from evenhand.analysis.inference import mean_difference
from evenhand.analysis.phrases import count, listed, percent
from evenhand.records.findings import Finding


def judge_position_bias(study: Aligned) -> Iterator[Finding]:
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
    if study.protocol.judge is None or not study.common.any():
        return
    scale = study.protocol.judge.scale
    if scale.low is None or scale.high is None:
        return
    means = [arm.mean(arm.rows["score"], arm.ok_rows)[study.common].mean() for arm in study.arms]
    best = scale.high if scale.better == "higher" else scale.low
    for end in (scale.low, scale.high):
        if all(round(abs(mean - end), 12) <= 0.02 * (scale.high - scale.low) for mean in means):
            which, remedy = (
                ("best", "Use harder samples, and check that the answers have not leaked.")
                if end == best
                else ("worst", "Read some outputs, and check the prompt, `extract` and the judge.")
            )
            message = (
                f"Every arm is within 2% of the {which} possible score, so the task or the set-up "
                f"is being measured, and a real difference would not show. {remedy}"
            )
            yield finding("floor_or_ceiling", None, message)
            return


def judge_changed(study: Aligned) -> Iterator[Finding]:
    served = sum((Counter(tally(arm.rows["judged_by"])) for arm in study.arms), Counter[str]())
    if len(served) > 1:
        usual = served.most_common(1)[0][0]
        odd = (
            arm.having(
                (arm.rows["judged_by"].notna() & (arm.rows["judged_by"] != usual)).to_numpy()
            )
            for arm in study.arms
        )
        message = (
            f"The judge was served as {listed(served)}, so the scores are not on one scale. Pin a "
            "dated model id or a digest for the judge, or run again with fresh calls."
        )
        yield finding("judge_changed", None, message, study.first_ids(np.logical_or.reduce([*odd])))


def judge_unsteady(study: Aligned) -> Iterator[Finding]:
    samples = np.logical_or.reduce(
        [arm.having(arm.rows["unsteady"].to_numpy()) for arm in study.arms]
    )
    if samples.any():
        message = (
            f"Asked twice, the judge changed its score in {count(samples.sum(), 'sample')} "
            "of those tried. Chance is then part of every score, and another run may give another "
            "verdict. Take out what is random in the judge, or seed it from the reply."
        )
        yield finding("judge_unsteady", None, message, study.first_ids(samples))


CHECKS = (judge_position_bias, floor_or_ceiling, judge_changed, judge_unsteady)
