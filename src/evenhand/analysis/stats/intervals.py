"""Works out intervals for right/wrong scores, from counts alone."""

from collections.abc import Callable
from functools import lru_cache
from math import sqrt
from statistics import NormalDist

from evenhand.core.records.report import Interval

ALPHA = 0.05
_NORMAL = NormalDist()


def z_of(level: float) -> float:
    """Return how many standard errors a two-sided interval at this level reaches."""
    return _NORMAL.inv_cdf((1 + level) / 2)


def error_of(interval: Interval, level: float) -> float:
    """Return the standard error that a normal interval of this width and level stands for."""
    return (interval[1] - interval[0]) / (2 * z_of(level))


def p_of(z: float) -> float:
    """Return the two-sided p-value of a z statistic."""
    return 2 * _NORMAL.cdf(-abs(z))


def wilson(k: float, n: float, level: float = 1 - ALPHA) -> Interval:
    """Return Wilson's score interval for the rate behind `k` of `n`."""
    if not n:
        return 0.0, 1.0
    z = z_of(level)
    centre = (k + z * z / 2) / (n + z * z)
    reach = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z)
    return (0.0 if k == 0 else centre - reach), (1.0 if k == n else centre + reach)


@lru_cache(maxsize=4_096)
def tango(gained: int, lost: int, n: int, level: float = 1 - ALPHA) -> Interval:
    """Return Tango's score interval for a difference of paired rates.

    Of `n` pairs, `gained` are right only in the arm and `lost` only in the baseline.
    """
    z = z_of(level)

    def holds(d: float) -> bool:
        linear = -gained - lost + (2 * n - gained + lost) * d
        root = sqrt(max(linear**2 + 8 * n * lost * d * (1 - d), 0))
        loss_rate = (root - linear) / (4 * n)
        variance = n * (2 * loss_rate + d * (1 - d))
        return abs(gained - lost - n * d) <= z * sqrt(max(variance, 0))

    seen = (gained - lost) / n
    return edge(holds, seen, -1.0), edge(holds, seen, 1.0)


def tango_p(gained: int, lost: int) -> float:
    """Return the p-value of Tango's statistic at a difference of 0, which fits his interval."""
    return p_of((gained - lost) / sqrt(gained + lost)) if gained + lost else 1.0


def edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Return the last point from `inside` towards `outside` at which `holds` is true."""
    for _ in range(50):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
