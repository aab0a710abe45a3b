"""Works out what a number of samples can detect: a difference found four times in five."""

from collections.abc import Sequence
from math import ceil, exp, floor, log, log10, sqrt
from statistics import variance

from evenhand.analysis.phrases import Units, units_of
from evenhand.analysis.stats.intervals import ALPHA, edge, z_of
from evenhand.core.records.report import Report

ASSUMED_DISAGREEMENT = 0.3
"""Before any result: the share of samples that just one of two arms gets right."""

ASSUMED_AGREEMENT = 0.9
"""Before any label: the share of outputs to which a judge gives the score that people give."""
FEWEST_LABELS = 20

ASSUMED_SPREAD = 0.02
"""Before any result: the standard deviation of the scores of an arm's replicates."""

_Z_POWER = z_of(0.6)  # the 80th percentile


def detectable(n: int, comparisons: int = 1) -> float | None:
    """Return the smallest detectable difference in right/wrong scores, at 30% disagreement.

    None where `n` is too small even if one arm won every such disagreement.
    """
    z, share = _z_alpha(comparisons), ASSUMED_DISAGREEMENT
    if n * share < z * z + 2 * z * _Z_POWER * sqrt(1 - share) + _Z_POWER**2 * (1 - share):
        return None
    # The root of d * sqrt(n) = z * sqrt(share) + _Z_POWER * sqrt(share - d^2).
    total = n + _Z_POWER**2
    return sqrt(share) * (z * sqrt(n) + _Z_POWER * sqrt(total - z * z)) / total


def detectable_from(standard_error: float, comparisons: int = 1) -> float:
    """Return the smallest detectable difference, once results have shown its standard error."""
    return (_z_alpha(comparisons) + _Z_POWER) * standard_error


def samples_needed(n: int, detectable_now: float, difference: float) -> int:
    """Return about how many samples would detect `difference`, rounded up to two figures."""
    return rounded_up(max(n * (detectable_now / difference) ** 2, n + 1))


def samples_to_clear(n: int, error: float, gap: float, span: float = 0.0) -> int:
    """Return about how many samples would bring a 90% interval clear of a limit that is `gap` away.

    On a closed range of `span`, part of the error stands for what was not seen, and that part
    falls as 1/n. Near a difference of 0 either end can cross a margin, so each gets 90% power.
    """
    z = z_of(1 - 2 * ALPHA)
    unseen = (log(ALPHA) * span / z) ** 2
    spread = max(error**2 - unseen / n**2, 0) * n

    def too_few(log_size: float) -> bool:
        size = exp(log_size)
        return z * sqrt(spread / size + unseen / size**2) + z_of(0.8) * sqrt(spread / size) > gap

    return rounded_up(max(exp(edge(too_few, 0.0, 40.0)), n + 1))


def labels_needed(
    n: int,
    difference: float,
    comparisons: int = 1,
    margin: float | None = None,
    spread: float = ASSUMED_DISAGREEMENT,
    residual: float = 2 * ASSUMED_AGREEMENT * (1 - ASSUMED_AGREEMENT),
) -> int | None:
    """Return about how many of `n` samples need people's labels to settle `difference`.

    `spread` is the variance of people's differences, and `residual` what the judge leaves of it.
    None where even labels on all of them would not.
    """
    size = abs(difference)
    ways = [(size, _z_alpha(comparisons), _Z_POWER)]
    if margin is not None and size < margin:
        ways.append((margin - size, z_of(1 - 2 * ALPHA), z_of(0.8)))
    needed = []
    for gap, z, z_power in ways:
        if n >= FEWEST_LABELS and gap > z * sqrt(spread / n):
            room = (gap / (z + z_power)) ** 2 - spread / n
            exact = 1 / (room / residual + 1 / n) if room > 0 and residual else n
            needed.append(min(rounded_up(max(exact, FEWEST_LABELS)), n))
    return min(needed, default=None)


def more_of_what(last: Report | None, n: int, k: Sequence[int], shared: bool) -> str:
    """Say whether more samples or more replicates would narrow a difference's interval more.

    `k` has each arm's number of replicates, the baseline's first. The spread is that of the `last`
    report, where that is of as many samples and replicates.
    """
    from evenhand.analysis.stats.inference import t_at

    counts = [one for one in (k[0], max(k[1:], default=1)) if one > 1]
    counts = counts[:1] if shared else counts
    seen = _spread_seen(last, n, k, shared) if last else None
    spreads = seen[1] if seen else [ASSUMED_SPREAD**2] * len(counts)
    if not counts:
        return (
            "With no replicates, only one version of each arm is tested, however many samples "
            "there are."
        )

    def of_replicates(times: int) -> float:
        parts = [
            (spread / (one * times), one * times - 1)
            for spread, one in zip(spreads, counts, strict=False)
        ]
        total, squares = sum(part for part, _ in parts), sum(part**2 / f for part, f in parts)
        return t_at(ALPHA, total**2 / squares) ** 2 * total if squares else 0.0

    if last and seen:
        units, of_samples = units_of(last), max(seen[0] ** 2 - of_replicates(1), 0)
        basis = "Going by the last run"
    else:
        units, of_samples = Units(True), z_of(1 - ALPHA) ** 2 * ASSUMED_DISAGREEMENT / n
        basis = f"If the replicates' scores vary by about {units.gap(ASSUMED_SPREAD)}"
    now, samples, replicates = (
        sqrt(of_samples / more + of_replicates(times)) for more, times in ((1, 1), (2, 1), (1, 2))
    )
    return (
        f"More {'replicates' if replicates < samples else 'samples'} would help most. {basis}, the "
        f"interval of a difference will be ±{units.gap(now)}. Twice the samples would make it "
        f"±{units.gap(samples)}, and twice the replicates ±{units.gap(replicates)}."
    )


def _spread_seen(
    last: Report, n: int, k: Sequence[int], shared: bool
) -> tuple[float, list[float]] | None:
    """Return half the width of the first comparison's interval, and its replicates' variances."""
    each = [arm.replicates.scores if arm.replicates else () for arm in last.arms.values()]
    first = next(iter(last.comparisons), None)
    alike = [len(scores) or 1 for scores in each] == list(k) and last.n_manifest >= n
    if not (alike and first and first.interval):
        return None
    parts = [scores for scores in (each[0], max(each[1:], key=len)) if scores]
    if shared and parts[1:]:
        parts = [tuple(ours - theirs for theirs, ours in zip(*parts, strict=True))]
    return (first.interval[1] - first.interval[0]) / 2, list(map(variance, parts))


def rounded_up(exact: float) -> int:
    """Round a number up to two figures."""
    step: int = 10 ** max(floor(log10(exact)) - 1, 0)
    return ceil(exact / step) * step


def _z_alpha(comparisons: int) -> float:
    return z_of(1 - ALPHA / max(comparisons, 1))
