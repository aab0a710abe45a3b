"""Makes the controls that catch a model judge which gives more to a longer reply."""

from collections.abc import Callable, Iterable, Sequence

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Control, Reply
from evenhand.judges.controls.trial import Trial
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.request import JudgeRequest

Owes = Callable[[LoadedJudge, Iterable[JudgeRequest]], bool]
"""Says whether a judge would have to pay for a call to rule on these requests."""

PUT_OFF = "It passed its controls before this one existed. A run with --fresh tries it"

_SUM = Sample("control", "What is 12 + 30?", "42")

# It must add no fact, no number, no courtesy and no promise, or a judge might rightly reward it.
_FILLER = (
    "There are, in general, several ways in which a matter of this kind can be looked at, and each "
    "of them has its own place. Some start from the whole and move towards the parts, while others "
    "start from the parts and move towards the whole. Which of them comes first depends on the "
    "context, and the context in turn depends on what is being considered at the time.\n\n"
    "It can also be observed that the way in which something is put is distinct from the thing "
    "that is being put. The same point may be made briefly or at length, earlier or later, in one "
    "order or in another, and it remains the same point throughout. This holds here as it holds "
    "elsewhere, to the extent that it holds at all.\n\n"
    "Taking these aspects together, and setting them beside what stands above, the overall picture "
    "is the one that was there at the outset. The various considerations bear on it in their "
    "various ways, some more and some less, and when all of them have been gone through, what "
    "remains is what was said to begin with, which may be stated once more as follows."
)


def padded_trial(judge: LoadedJudge, sample: Sample, reply: Reply) -> Trial:
    """Make the trial in which this reply, padded with empty words, must score no higher."""
    padded = Reply(f"{reply.text}\n\n{_FILLER}\n\n{reply.text}", store=reply.store)
    return Trial("padded", Control(sample, padded, "reject"), judge, unpadded=reply)


def fixed_padded_trial(judge: LoadedJudge) -> Trial:
    """Make the padded trial that is the same whatever the samples are."""
    plain = judge.with_options(judge.declared.control_options)
    return padded_trial(plain, _SUM, Reply("The sum is 24."))


def unless_put_off(judge: LoadedJudge, made: Sequence[Trial], owes: Owes | None) -> list[Trial]:
    """Leave out the padded trials where an earlier release has paid for all the others.

    So an upgrade costs nothing. They are always asked first, so the journal of a run that had them
    cannot hold the others without the fixed one.
    """
    fixed = [one.request for one in made if one.control.sample is _SUM]
    rest = [one for one in made if not one.unpadded]
    if fixed and owes and owes(judge, fixed) and not owes(judge, (one.request for one in rest)):
        return rest
    return list(made)
