"""Corrects the judge's scores by people's labels or votes, or says why they cannot.

It works on the full set: an output that failed has the worst score for people as for the judge.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from evenhand.analysis.align import Aligned, AlignedArm, Mask
from evenhand.analysis.decision.verdicts import view_of, with_regressed
from evenhand.analysis.phrases import count, in_task, short
from evenhand.analysis.scores import margin_range, worst_score
from evenhand.analysis.stats import power
from evenhand.analysis.stats.estimator import Estimator, minus
from evenhand.analysis.stats.inference import Values
from evenhand.analysis.stats.labelled import Labelled
from evenhand.analysis.stats.strata import Strata
from evenhand.core.errors import InputError
from evenhand.core.records.labels import Labels
from evenhand.core.records.report import Agreement, Comparison, Corrected

MOST_SKIPPED = 0.05
LOPSIDED = 6
"""So many more skips in one arm than in another are no accident."""


class Outputs(NamedTuple):
    """One arm's output for each sample of the draw."""

    judged: Values
    people: Values
    """The judge's score stands in where there is no label."""
    skipped: Mask
    outage: Mask
    agreement: Agreement


def correct(study: Aligned, full: Estimator, labels: Labels) -> tuple[Corrected, Labelled | None]:
    """Correct the judge's scores by people's labels, or a pairwise judge's by their votes.

    Gives the report's part, and the scores behind it unless they are withheld.
    """
    ids, drawn = drawn_samples(study, labels)
    ids, drawn = (ids, drawn) if full.n else ([], drawn[:0])
    arms = {arm.name: _outputs(study, arm, full, labels, ids, drawn) for arm in study.arms}
    skipped = {name: arm.skipped for name, arm in arms.items()}
    errors = {name: arm.agreement for name, arm in arms.items()}
    whole = ~np.logical_or.reduce([*skipped.values()])
    outputs = sum(one.n for one in errors.values())
    wrong = sum(one.too_high + one.too_low for one in errors.values())
    corrected = Corrected(
        n_labelled=int(whole.sum()) if outputs else 0,
        agreement=1 - wrong / outputs if outputs else None,
        errors=errors,
        vouched=labels.vouched,
        n_outdated=labels.n_outdated,
    )
    if full.against_baseline:
        del skipped[full.baseline]
    reason = left_out(skipped, labels.n_outdated) or _too_few(study, corrected, drawn[whole])
    if reason:
        return replace(corrected, withheld=reason), None
    seen = np.concatenate([*(arm.people for arm in arms.values()), *full.values.values()])
    repeated = any(arm.has_repeats for arm in study.arms)
    labelled = full.recast(
        Labelled,
        ends=None if full.closed or full.rules.method < 3 else margin_range(seen, full.scale),
        at_ends=False,
        people={name: arm.people[whole] for name, arm in arms.items()},
        at=drawn[whole],
        beside={name: arm.judged[whole] for name, arm in arms.items() if repeated},
        outages={name: arm.outage[whole] for name, arm in arms.items() if repeated},
        plain=not (repeated or study.protocol.metric.cluster or len(study.tasks) > 1),
    )
    margin, counted = study.protocol.metric.margin, labelled.where(~study.user_failed)
    view = with_regressed(view_of(counted, margin), counted, study)
    needed = [_needed(counted, one, margin) for one in view.comparisons]
    return replace(
        corrected,
        arms=view.arms,
        comparisons=tuple(replace(one, samples_needed=None) for one in view.comparisons),
        labels_needed=min(filter(None, needed), default=None),
    ), labelled


def drawn_samples(study: Aligned, labels: Labels) -> tuple[list[str], NDArray[np.intp]]:
    """Return the ids and the positions of the samples of a draw that the study has."""
    ids = list(dict.fromkeys(labels.drawn))
    drawn = pd.Index(study.samples["sample_id"]).get_indexer(pd.Index(ids, dtype="str"))
    return [name for name, at in zip(ids, drawn, strict=True) if at >= 0], drawn[drawn >= 0]


def _outputs(
    study: Aligned,
    arm: AlignedArm,
    full: Estimator,
    labels: Labels,
    ids: list[str],
    drawn: NDArray[np.intp],
) -> Outputs:
    def given_in(scores: dict[str, dict[str, float]]) -> Values:
        return np.array([scores.get(arm.name, {}).get(name) for name in ids], dtype=float)

    given, rows = given_in(labels.scores), _drawn_rows(arm, labels, ids, drawn)
    # A sample with no row at all has the place -1, and so gets the last of each of these.
    ok, outage = np.append(arm.ok_rows, False)[rows], np.append(arm.outage_rows, True)[rows]
    judged = np.where(
        ok, np.append(arm.rows["score"], 0)[rows], worst_score(study, full.scale) or 0
    )
    if full.against_baseline:
        paired = study.arms[0].ok[drawn] & (arm.name != full.baseline)
        ok, judged = ok & paired, np.where(paired, judged, full.values[arm.name][drawn])
    read = np.isfinite(given)
    each = [given_in(own) for own in labels.raters.values()]
    # A mean of ratings is no score that a judge could give, so each rater is held against it.
    # A vote that is no rater's is a tie between equal replies, which nobody was asked about.
    if not (each and full.against_baseline):
        each.append(np.where(np.isfinite(each).any(axis=0), np.nan, given))
    gaps = np.concatenate([minus(judged, own)[read & np.isfinite(own)] for own in each])
    return Outputs(judged, np.where(read, given, judged), ok & ~read, outage, _agreement(gaps))


def _drawn_rows(
    arm: AlignedArm, labels: Labels, ids: list[str], drawn: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Return the place of the row that was drawn for each of these samples, or -1 for none."""
    starts, ends = (np.searchsorted(arm.positions, drawn + step) for step in (0, 1))
    rows, repeats = np.where(ends > starts, starts, -1), arm.rows["repeat"].to_numpy()
    for at in np.flatnonzero(ends - starts > 1):
        wanted = labels.repeats.get(arm.name, {}).get(ids[at])
        if len(found := np.flatnonzero(repeats[starts[at] : ends[at]] == wanted)):
            rows[at] += found[0]
        elif ids[at] in labels.scores.get(arm.name, {}):
            raise InputError(
                f'{arm.name} has several repeats of the sample "{short(ids[at])}", and its label '
                "names none of them. Give the labels a `repeat` column, with the one that was read."
            )
    return rows


def _agreement(gaps: Values) -> Agreement:
    return Agreement(
        n=len(gaps),
        agreement=float((gaps == 0).mean()) if len(gaps) else None,
        too_high=int((gaps > 0).sum()),
        too_low=int((gaps < 0).sum()),
    )


def left_out(skipped: dict[str, Mask], outdated: int) -> str | None:
    """Say so if too much of a draw was skipped, given each arm's skips.

    What a labeller leaves out is no random draw, and could be where one arm is weak.
    """
    skips = {arm: int(samples.sum()) for arm, samples in skipped.items()}
    most, lacking = max(skips, key=skips.__getitem__), np.logical_or.reduce([*skipped.values()])
    lopsided = skips[most] - min(skips.values()) >= LOPSIDED
    if skips[most] and (lopsided or lacking.mean() > MOST_SKIPPED):
        return (
            f"{lacking.sum():,} of the {count(len(lacking), 'sample')} drawn lack a label for some "
            f"output ({skips[most]:,} in {most}){_changed(outdated)}. What is left out could "
            "favour an arm. Label those outputs too."
        )
    return None


def _too_few(study: Aligned, corrected: Corrected, at: NDArray[np.intp]) -> str | None:
    if corrected.n_labelled < power.FEWEST_LABELS:
        return (
            f"Every arm is labelled in {count(corrected.n_labelled, 'sample')}"
            f"{_changed(corrected.n_outdated)}. A correction needs {power.FEWEST_LABELS}."
        )
    if study.task_codes is None:
        return None
    units = Strata(study.task_codes, study.groups).units_among(at)
    if units.min() > 1:
        return None
    task = study.samples["task"].iloc[np.argmax(study.task_codes == units.argmin())]
    labelled = count(units.min(), "sample" if study.groups is None else "group")
    return f"Every arm is labelled in {labelled}{in_task(task)}. A correction needs 2 in each task."


def _changed(outdated: int) -> str:
    return f", and {count(outdated, 'label')} no longer count" if outdated > 1 else ""


def _needed(labelled: Labelled, comparison: Comparison, margin: float | None) -> int | None:
    if comparison.verdict != "inconclusive" or not labelled.n:
        return None
    fit, done = labelled.fit(comparison.arm, comparison.baseline), len(labelled.at)
    arms = len(labelled.challengers) + labelled.rules.earlier_tries
    total = power.labels_needed(labelled.n, fit.estimate, arms, margin, fit.spread, fit.residual)
    return None if total is None or done == labelled.n else max(total - done, 1)
