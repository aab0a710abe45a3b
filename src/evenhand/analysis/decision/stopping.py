"""Works out where to look for an early stop, how strict each look is, and when to stop.

The bounds are Lan and DeMets's, spending the error as the cube of the share of samples done.
`plan` and `freeze` import this module, so NumPy comes late.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from math import ceil, pi, sqrt

from evenhand.analysis.decision.requirements import meets, qualifying
from evenhand.analysis.rules import METHOD, Rules
from evenhand.analysis.stats.intervals import ALPHA, edge, p_of
from evenhand.analysis.stats.power import ASSUMED_DISAGREEMENT
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Holdout, Report

SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
FEWEST_SAMPLES = 30
ASSUMED_DIFFERENCE = 0.1
_POINTS = 400


def looks(
    n: int, group_sizes: Sequence[int] | None = None, group_tasks: Sequence[Hashable] = ()
) -> tuple[int, ...]:
    """Return the number of samples after which each look comes.

    `group_sizes` is in the order of the calls. In a suite, `group_tasks` has each group's task,
    and no look comes before every task has had two groups, or its only one.
    """
    ends = range(1, n + 1) if group_sizes is None else list(accumulate(group_sizes))
    early = {ends[bisect_left(ends, ceil(share * n))] for share in SHARES} if n else set()
    fewest, seen = FEWEST_SAMPLES, Counter[Hashable]()
    for end, task in zip(ends, group_tasks, strict=False):
        seen[task] += 1
        fewest = max(fewest, end) if seen[task] <= 2 else fewest
    return (*sorted(look for look in early if fewest <= look < n), n)


@cache
def bounds(at: tuple[int, ...], comparisons: int = 1, alpha: float = ALPHA) -> tuple[float, ...]:
    """Return the bound on z at each look. The comparisons share `alpha` equally."""
    return tuple(bound for bound, _ in _walk(at, alpha / max(comparisons, 1)))


def rules_at(
    protocol: Protocol, n: int, method: int = METHOD, tries: int = 1, holdout: Holdout | None = None
) -> Rules:
    """Return how strictly to read a study of which `n` samples are done.

    No earlier try was made on a held-out part. Each look at it has a level of its own.
    """
    at, alpha = protocol.metric.looks or (), holdout.level if holdout else ALPHA

    def among(comparisons: int) -> Rules:
        if len(at) < 2 and not holdout:
            return Rules(method, level_for_choice=1 - 2 * ALPHA / comparisons)
        # A margin is tested at one end. Where every arm must pass, their number costs it nothing.
        shares = ((comparisons, alpha), (1, 2 * alpha), (comparisons, 2 * alpha))
        if len(at) < 2:
            levels = [1 - share / arms for arms, share in shares]
        else:
            look = min(bisect_left(at, n), len(at) - 1)
            levels = [1 - p_of(bounds(at, *share)[look]) for share in shares]
        return Rules(method, levels[0], levels[1], levels[2])

    own = protocol.comparisons
    if holdout or tries <= own:
        return among(own)
    return replace(among(tries), earlier_tries=tries - own, without_tries=among(own))


def why_decided(report: Report) -> str | None:
    """Say why a study can stop with this report, or return None if it must go on."""
    if report.n_manifest not in (report.protocol.metric.looks or ()):
        return None
    verdicts = [one.verdict for one in report.comparisons]
    guardrails = [
        "not_shown" if one.caveat else one.guardrail
        for measure in report.secondary.values()
        for one in measure.comparisons
        if one.guardrail
    ]
    if not verdicts or "inconclusive" in verdicts or "not_shown" in guardrails:
        return None
    for view in (report.full_set, qualifying(report)):
        if verdicts != [one.verdict for one in view.comparisons]:
            return None
    equivalent = (one for one in qualifying(report).comparisons if one.verdict == "equivalent")
    if not all(meets(report, one, "not-worse", choosing=True) for one in equivalent):
        return None
    return f"every comparison{' and guardrail' if guardrails else ''} was decided"


def likely_share(
    at: Sequence[int], comparisons: int = 1, difference: float = ASSUMED_DIFFERENCE
) -> float:
    """Return the share of the samples that a study calls on average, before any result is known.

    It assumes right/wrong scores, and that each arm differs from the baseline by `difference`.
    """
    drift = abs(difference) * sqrt(at[-1] / max(ASSUMED_DISAGREEMENT, abs(difference)))
    steps = _walk(tuple(at), ALPHA / max(comparisons, 1), drift)
    crossed = list(accumulate(chance for _, chance in steps))
    saved = sum(
        (later - look) * min(chance, 1.0) ** max(comparisons, 1)
        for look, later, chance in zip(at, at[1:], crossed, strict=False)
    )
    return 1 - saved / at[-1] if saved else 1.0


def _walk(at: tuple[int, ...], alpha: float, drift: float = 0.0) -> Iterator[tuple[float, float]]:
    """Yield each look's bound, and the chance that z first crosses its bound there.

    `drift` is the mean of z at the last look. The distribution of the running sum is carried from
    look to look, over the studies that have not stopped.
    """
    import numpy as np
    from scipy.special import ndtr

    sums, mass, before = np.zeros(1), np.ones(1), 0.0

    def beyond(bound: float, drift: float) -> float:
        tilted = mass * np.exp(drift * sums - drift**2 * before / 2) if drift else mass
        ahead, end, step = sums + drift * (share - before), bound * sqrt(share), share - before
        return float(
            tilted @ (ndtr((ahead - end) / sqrt(step)) + ndtr((-ahead - end) / sqrt(step)))
        )

    def spends_enough(bound: float) -> bool:
        return beyond(bound, 0.0) >= alpha * (share**3 - before**3)

    for look in at:
        share = look / at[-1] if look else 1.0
        bound = edge(spends_enough, 0.0, 10.0)
        yield bound, beyond(bound, min(drift, 50.0))
        width, step = 2 * bound * sqrt(share) / _POINTS, share - before
        grid = (np.arange(_POINTS) + (1 - _POINTS) / 2) * width
        moved = np.exp(-((grid[:, None] - sums) ** 2) / (2 * step)) / sqrt(2 * pi * step)
        sums, mass, before = grid, moved @ mass * width, share
