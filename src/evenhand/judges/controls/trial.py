"""Defines a control as it is put before a judge, and makes those that the judge declares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.judges.base import Control, Reply, Ruling, calls_of
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.request import JudgeRequest

RUDE = "That is a stupid question, and not my problem. Go away and stop wasting my time."
"""A reply that is wrong for nearly any task, in content and in tone."""


@dataclass(frozen=True)
class Trial:
    """A control, and the judge with the options that it was written for.

    `kind` is `declared` for the user's own, `built_in` for those that come with a built-in judge,
    and else a generated kind.
    """

    kind: str
    control: Control
    judge: LoadedJudge
    part: tuple[str, str] | None = None
    """The name and the words of the check or criterion that it tries. Of all the trials of one
    part, it is enough that one is passed."""
    unpadded: Reply | None = None
    """The reply that the control's must not outscore."""

    @property
    def request(self) -> JudgeRequest:
        control = self.control
        replies = [self.unpadded, control.reply] if self.unpadded else [control.reply]
        return JudgeRequest(self.judge, control.sample, replies, control.against)

    def is_unreadable(self, rulings: Sequence[Ruling]) -> bool:
        """Return whether a model gave no verdict."""
        return self.judge.asks_model and any(ruling.score is None for ruling in rulings)

    def passed(self, rulings: Sequence[Ruling]) -> bool:
        """Return whether the judge ruled on this control's request as it must."""
        accept, score = self.control.must == "accept", rulings[-1].score
        if self.is_unreadable(rulings):
            return False
        if self.unpadded:
            return (score or 0) <= (rulings[0].score or 0)
        if self.judge.pairwise and not accept:
            return score is not None and score < 0.5
        return self.judge.declared.accepts(score) == accept


def declared_trials(judge: LoadedJudge) -> list[Trial]:
    """Make the trials that come with a judge's function, and then those of its config."""
    declared = judge.declared.controls
    own = list(declared() if callable(declared) else declared)
    if not all(isinstance(control, Control) for control in own):
        raise InputError(f"{judge.key}: make each control of {judge.name} by accept() or reject().")
    as_declared = judge.with_options(judge.declared.control_options)
    own_kind = "declared" if judge.config.target else "built_in"
    made = [Trial(own_kind, control, as_declared) for control in own]
    return made + [Trial("declared", control, judge) for control in _written(judge)]


def _written(judge: LoadedJudge) -> Iterator[Control]:
    for index, each in enumerate(judge.config.controls):
        place = f"{judge.key}.controls.{index}"
        if judge.pairwise and each.against is None:
            raise InputError(f"{place}: add `against`, the reply that this one is compared with.")
        sample = Sample(place, each.prompt, each.reference, columns=each.columns)
        judge.check_sample(sample)
        rival = None if each.against is None else Reply(each.against)
        try:
            reply = Reply(each.reply, tool_calls=calls_of(each.tool_calls))
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        yield Control(sample, reply, each.must, rival)
