"""Checks of how many samples failed, in which arms and why."""

from collections.abc import Iterator

from evenhand.analysis.align import Aligned, tally
from evenhand.analysis.findings import SHOWN, finding
from evenhand.analysis.phrases import count, in_task, listed, percent
from evenhand.analysis.stats.inference import mean_difference
from evenhand.core.records.findings import Finding


def small_intersection(study: Aligned) -> Iterator[Finding]:
    """Report it where few samples, or none, are ok in every arm."""
    n, common = len(study.samples), int(study.common.sum())
    if common and common * 5 >= n * 4:
        return
    each = listed(f"{arm.ok.sum():,} in {arm.name}" for arm in study.arms)
    ids = study.first_ids(~study.common)
    if common:
        message = (
            f"Only {common:,} of {n:,} samples ({percent(common / n)}) are ok in every arm "
            f"({each}). Those are likely the easier ones. Remove the cause of the failures, and "
            "until then go by the decision."
        )
        yield finding("low_intersection", None, message, ids)
    else:
        message = (
            f"No sample is ok in every arm (of {n:,}: {each}), so there is nothing to compare. "
            "Read each arm's statuses, and check that ids match the manifest's."
        )
        yield finding("empty_intersection", None, message, ids)


def small_intersection_of_task(study: Aligned) -> Iterator[Finding]:
    """Report each task in which few samples are ok in every arm.

    A small task weighs as much as any other, and can be lost among a suite's samples.
    """
    for task, samples in study.parts.items():
        common = study.common[samples]
        if task and study.common.any() and common.sum() * 5 < len(samples) * 4:
            bend = (
                "Those are likely the easier ones."
                if common.any()
                else "The intersection's mean leaves the task out."
            )
            message = (
                f"Only {common.sum():,} of {count(len(samples), 'sample')}{in_task(task)} are ok "
                f"in every arm. {bend} Remove the cause of the failures, and until then go by the "
                "decision."
            )
            yield finding("low_intersection", None, message, study.ids(samples[~common][:SHOWN]))


def uneven_failures(study: Aligned) -> Iterator[Finding]:
    """Find an arm that fails on more samples than the others do."""
    if not len(study.samples):
        return
    failed = {arm.name: arm.failed for arm in study.arms}
    least = min(failed, key=lambda name: failed[name].mean())
    for arm in study.arms:
        extra = failed[arm.name] - failed[least]
        if round(extra.mean(), 12) < 0.05 or mean_difference(extra, win=1.0).p_value >= 0.001:
            continue
        statuses = {**tally(arm.statuses), **tally(arm.rows["status"])}
        message = (
            f"{arm.name} fails {percent(failed[arm.name].mean())} of the time "
            f"({listed(word for word in statuses if word != 'ok')}), and {least} "
            f"{percent(failed[least].mean())}. The intersection leaves those samples out, which "
            f"can favour {arm.name}. Remove the cause, and until then go by the decision."
        )
        yield finding("uneven_failures", arm.name, message, study.first_ids(extra > 0))


def thinking_ate_budget(study: Aligned) -> Iterator[Finding]:
    """Find an arm whose thinking used up the token limit and left no answer."""
    for arm in study.arms:
        rows = arm.thinks & (arm.rows["truncated"] & ~(arm.rows["output_chars"] > 0)).to_numpy()
        if rows.any():
            samples = arm.having(rows)
            message = (
                f"In {count(samples.sum(), 'sample')}, {arm.name} spent its whole token budget on "
                "thinking and gave no answer, so its score reflects the limit. Switch "
                "thinking off (decoding.think=false, or low for a model that always thinks), or "
                "raise decoding.max_tokens."
            )
            yield finding("thinking_ate_budget", arm.name, message, study.first_ids(samples))


def truncated_outputs(study: Aligned) -> Iterator[Finding]:
    """Find an arm that hit the token limit in over one output in twenty."""
    for arm in study.arms:
        rows = arm.rows["truncated"].to_numpy()
        if rows.sum() * 20 > len(rows):
            message = (
                f"{rows.sum():,} of {count(len(rows), 'output')} of {arm.name} "
                f"({percent(rows.mean())}) hit the token limit, which counts against the arm that "
                "writes more. Raise decoding.max_tokens for every arm."
            )
            yield finding("truncated_outputs", arm.name, message, study.first_ids(arm.having(rows)))


CHECKS = (
    small_intersection,
    small_intersection_of_task,
    uneven_failures,
    thinking_ate_budget,
    truncated_outputs,
)
