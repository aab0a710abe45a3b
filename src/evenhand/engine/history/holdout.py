"""Keeps count of the looks at a held-out part, and says when it is used up."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.findings import Finding
from evenhand.core.records.report import LOOK_LEVELS
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.inputs import InputSet, fingerprint, frozen_inputs, is_look, unpacked
from evenhand.engine.history.log import Entry, History, is_claim

LOOKS = len(LOOK_LEVELS)
LEAST_NEW = 20
"""Once a part is used up, fewer new samples than this make no new one."""
_NEW_SAMPLES = (
    f"Another look needs new samples: add rows, of which {LEAST_NEW} or more must be held out."
)


class Parts:
    """The held-out parts of a history. Inputs count, and the names of studies and tables do not."""

    def __init__(self, history: History) -> None:
        self._history = history
        names = dict.fromkeys(one.part for one in history.entries if one.part)
        self._parts = {name: history.inputs(name) for name in names}
        self.looks = list({one.comparisons: one for one in history.entries if one.look}.values())
        """One entry for each look."""

    @cached_property
    def sealed(self) -> InputSet:
        """All that was ever held out."""
        return frozenset[bytes]().union(*self._parts.values())

    @cached_property
    def used_up(self) -> InputSet:
        """The inputs of every part that was shown, even in part, or that has had all its looks."""
        spent = self._shown | {one for one, n in self._looks_at.items() if n >= LOOKS}
        parts = (part for part in self._parts.values() if not part.isdisjoint(spent))
        return frozenset[bytes]().union(*parts)

    def looks_left(self, part: InputSet) -> int:
        """Return how many more looks these inputs may have."""
        if not part.isdisjoint(self.used_up) or self._history.shown_among(part):
            return 0
        return LOOKS - max((self._looks_at[one] for one in part), default=LOOKS)

    def studies_with_a_look(self) -> list[str]:
        """Return the names of the studies whose held-out part still has a look."""
        parts = {one.study: one.part for one in self._history.entries if one.part}
        return [study for study, part in parts.items() if self.looks_left(self._parts[part])]

    def at_stake(self, inputs: Iterable[bytes]) -> int:
        """Count those of these inputs that are in a part which still has a look."""
        held = self.sealed.intersection(inputs)
        return len(held - self.used_up) if held else 0

    def last_looked_at(self, held: InputSet) -> InputSet:
        """Return the part of the latest look at any of these inputs, or else nothing."""
        parts = (self._parts[str(one.part)] & held for one in reversed(self.looks))
        return next(filter(None, parts), frozenset())

    def why_used_up(self, part: InputSet) -> str:
        """Say why a part has no look left, and what to do."""
        if self._history.shown_among(part):
            return f"The held-out part is used up, since a run has shown its rows. {_NEW_SAMPLES}"
        return f"The held-out part is used up: it has had its three looks. {_NEW_SAMPLES}"

    @cached_property
    def _shown(self) -> InputSet:
        return self._history.shown_among(self.sealed)

    @cached_property
    def _looks_at(self) -> Counter[bytes]:
        return Counter(one for look in self.looks for one in self._parts[str(look.part)])


def earlier_look(parts: Parts, asked: str) -> Entry | None:
    """Return the latest look that put the same samples to the same arms and judges."""
    return next((one for one in reversed(parts.looks) if one.asked == asked), None)


def check_a_look_is_left(workspace: Workspace, fresh: bool = False) -> None:
    """Stop, before any call, a run that would be a look at a part which is used up.

    An earlier look may be rebuilt, though not from `fresh` calls.
    """
    frozen = frozen_inputs(workspace)
    if frozen and frozen.is_look and not is_claim(workspace):
        parts, part = Parts(History(workspace)), frozen.held_out
        if not parts.looks_left(part) and (fresh or not earlier_look(parts, frozen.asked)):
            raise InputError(parts.why_used_up(part))


def ask_before_using_up(workspace: Workspace) -> None:
    """Let a person at a terminal stop a run that would show inputs which another held out."""
    if is_look(workspace) or not _n_at_stake(workspace):
        return
    if context().objects_to("Use the held-out part up? That cannot be undone."):
        raise InputError(
            "Stopped, and the held-out part is still sealed. Set samples.holdout here too, or add "
            "--yes to use the part up."
        )


def used_up_by(n_inputs: int) -> Finding:
    """Make the finding of a run that took so many held-out inputs."""
    message = (
        f"This run took {count(n_inputs, 'input')} that an earlier run had held out, so that part "
        f"is used up and can confirm nothing more. Earlier looks at it stand. {_NEW_SAMPLES}"
    )
    return finding("holdout_used_up", None, message)


def holds_sealed(workspace: Workspace) -> bool:
    """Return whether any frozen sample is held out, by this study or by another."""
    return is_look(workspace) or bool(_n_at_stake(workspace))


def holdout_lines(workspace: Workspace) -> list[str]:
    """Say what the frozen study holds out and how many looks are left, or what it would use up."""
    frozen = frozen_inputs(workspace)
    if frozen is None or is_claim(workspace):
        return []
    if (split := frozen.part) is None:
        if not (n := _n_at_stake(workspace)):
            return []
        return [
            f"WARNING: an earlier run held out {count(n, 'input')} of these samples, and running "
            "them uses that part up. To keep it sealed, set samples.holdout here too."
        ]
    parts, part = Parts(History(workspace)), frozen.held_out
    held = f"Held out: {split.n_held:,} of {count(split.n_all, 'sample')}"
    if not (left := parts.looks_left(part) if part else 0):
        why = parts.why_used_up(part or frozenset(unpacked(split.others)))
        again = " This run only repeats an earlier look." if split.is_look else ""
        return [f"{held}, with 0 looks left.{again} {why}"]
    held += f", with {count(left, 'look')} left"
    if not split.is_look:
        return [f"{held}. This run explores the rest."]
    if split.shown:
        return [f"{held} before this run. It shows the rows, which uses the part up."]
    if earlier_look(parts, frozen.asked):
        return [f"{held}. This run repeats a look, and is a new one only if its outputs differ."]
    return [f"{held} before this run. It takes one, which leaves {left - 1}."]


def how_to_decide(workspace: Workspace, command: str) -> list[str]:
    """Say how to decide after a run that explores: by this command's look, or on new samples."""
    frozen = frozen_inputs(workspace)
    if frozen is None or frozen.part is None or frozen.is_look or is_claim(workspace):
        return []
    parts, part = Parts(History(workspace)), frozen.held_out
    if part and parts.looks_left(part):
        return [f"To decide on the held-out part, run {command} with --confirm."]
    return [parts.why_used_up(part or frozenset(unpacked(frozen.part.others)))]


def _n_at_stake(workspace: Workspace) -> int:
    """Count the frozen inputs that are in a held-out part which still has a look."""
    parts = Parts(History(workspace))
    if not parts.sealed or not workspace.samples.exists():
        return 0
    # A freeze that stops on an error has written the samples, and not yet their fingerprints.
    frozen, samples = frozen_inputs(workspace), read_lines(workspace.samples, Sample)
    inputs = unpacked(frozen.fingerprints) if frozen else map(fingerprint, samples)
    return parts.at_stake(inputs)
