"""Makes a Ruling of whatever a judge returned, or of its parts."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from evenhand.core.records.judging import Scale
from evenhand.core.records.results import Part
from evenhand.judges.base import Ruling

# A cosine of 1.0000001 is rounding, not a score outside the range.
_ROUNDING = 1e-6
RIGHT, WRONG = Ruling(1.0), Ruling(0.0)


def as_ruling(value: Any, scale: Scale) -> Ruling:
    """Make a Ruling of whatever a judge returned.

    Raises ValueError, whose message follows the word "returned", for what is no ruling.
    """
    if type(value) is bool and scale.low == 0 and scale.high == 1:  # by far the commonest
        return RIGHT if value else WRONG
    if isinstance(value, Ruling):
        if type(value) is not Ruling and value.score is None:  # the judge itself failed
            return value
        score = None if value.score is None else _score(value.score, scale)
        words = (value.reason, value.label, value.true_label, value.read)
        reason, label, true_label, read = map(_text, words)
        return Ruling(score, reason, label, true_label, read, _parts(value.parts))
    if isinstance(value, tuple) and len(value) == 2:
        return msgspec.structs.replace(as_ruling(value[0], scale), reason=_text(value[1]))
    if isinstance(value, str) and value == "unparsable":
        return Ruling(None)
    return Ruling(_score(value, scale))


def of_parts(parts: Sequence[Part], needs_all: bool = False) -> Ruling:
    """Make the ruling whose score is the share of these parts that is met, by their weights."""
    unmet = [part for part in parts if not part.score]
    met = math.fsum(part.weight for part in parts if part.score)
    share = 0.0 if needs_all and unmet else met / math.fsum(part.weight for part in parts)
    names = "; ".join(dict.fromkeys(part.name[:80] for part in unmet))
    reason = f"met {len(parts) - len(unmet)} of {len(parts)}"
    return Ruling(share, f"{reason}; failed: {names}" if unmet else reason, parts=tuple(parts))


def _parts(given: Any) -> tuple[Part, ...]:
    try:
        parts = [Part(*one) if isinstance(one, tuple | list) else one for one in given]
        return tuple(
            Part(str(one.name), _score(one.score, Scale()), _text(one.reason), float(one.weight))
            for one in parts
        )
    except (TypeError, AttributeError, ValueError):
        raise ValueError(
            f"the parts {given!r:.80}. Give each as (name, score from 0 to 1, reason)"
        ) from None


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _score(value: Any, scale: Scale) -> float:
    try:
        score = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        score = math.nan
    if not math.isfinite(score):
        raise ValueError(
            f'{value!r:.80}. Return a bool, a finite number or "unparsable", alone or in a pair '
            "with a reason"
        )
    low = -math.inf if scale.low is None else float(scale.low)
    high = math.inf if scale.high is None else float(scale.high)
    if abs(score - high) <= _ROUNDING:
        return high
    if abs(score - low) <= _ROUNDING:
        return low
    if not low < score < high:
        raise ValueError(
            f"{score:g}, outside its range of {low:g} to {high:g}. Correct it, or declare the "
            "range with @judge(low=..., high=...)"
        )
    return score
