"""Checks, before any new call, that kept answers come from what would answer now."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from math import isclose
from typing import NamedTuple

from evenhand.config.study import Job
from evenhand.core.errors import EvenhandError
from evenhand.core.hashing import sha256
from evenhand.core.records.calls import Completion, Request
from evenhand.models.backends.base import Call
from evenhand.models.calls.caller import Caller, Channel, Redo
from evenhand.models.calls.pool import in_order

PROBE_SIZE = 20
_ANOTHER_REPLY = "requests that were sent again got another reply"


@dataclass(frozen=True)
class Asker:
    """An arm or a model judge, and what it asks its model."""

    job: Job
    since: int
    requests: Callable[[], Iterable[tuple[Job, Request]]]
    """The first request of each row, with the job as it is for that row's task."""
    finished: Callable[[], Iterable[Completion]] | None = None
    """The calls behind its results, where it has results that need no further call."""
    redo: Redo | None = None
    retries: bool = False
    """The calls that failed are to be made again, though it has results."""
    may_lack_answers: bool = False
    """It has run to its end before, or may stop early, so it need not make every call.

    If it does make some, the answers are checked before they are scored.
    """

    @property
    def name(self) -> str:
        return self.job.arm.name


class Change(NamedTuple):
    """Why an asker's kept answers are of no use, and whether new ones cost money."""

    why: str
    costs_money: bool

    @classmethod
    def of(cls, job: Job, why: str, kept: Completion | None = None) -> "Change":
        """Describe a change of source, and whether calling again costs money.

        A hosted model costs money though its file gives no price.
        """
        model = job.arm.model
        is_paid = model.price or model.access != "self_hosted" or (kept and kept.cost_usd)
        return cls(why, bool(is_paid))

    @property
    def by_probe(self) -> bool:
        return self.why.endswith(_ANOTHER_REPLY)


@dataclass
class Survey:
    """What one asker has, and what it lacks."""

    runs: set[str] = field(default_factory=set)
    """Those that made the kept answers which still stand."""
    needs_calls: bool = False
    is_finished: bool = False
    """Its results stand as they are."""
    has_outdated_results: bool = False
    change: Change | None = None


class KeptAnswers:
    """The kept answers of askers whose results will stand side by side."""

    def __init__(self, caller: Caller, askers: Sequence[Asker]) -> None:
        self.surveys: dict[str, Survey] = {}
        self._caller, self._askers = caller, askers
        self._lines = {one.name: caller.line(one.job, one.since, one.redo) for one in askers}
        self._unreachable: dict[str, EvenhandError] = {}

    @property
    def changes(self) -> dict[str, Change]:
        """By name, the askers that must call again because their source has changed."""
        return {name: one.change for name, one in self.surveys.items() if one.change}

    @property
    def are_from_several_runs(self) -> bool:
        """Whether the answers, with any that are still to come, are not known to be one run's."""
        runs = {run for one in self.surveys.values() for run in one.runs}
        if any(one.needs_calls for one in self.surveys.values()):
            runs.add(self._caller.run)
        return len(runs) > 1 or "" in runs

    async def look(self) -> None:
        """Read the digests and files that show a change for free, and survey every asker."""
        lines = {line.source.name: line for line in self._lines.values()}
        for name, line in lines.items():
            line.source.check_files()
            if line.backend.evidence != "id":
                try:
                    line.source.note_answered_by(await line.backend.weights_now(self._caller.fleet))
                except EvenhandError as error:
                    self._unreachable[name] = error
        if any(line.source.why_run_is_outdated(self._caller.run) for line in lines.values()):
            self._caller.begin_again()
        self._survey()

    def check_servers_answered(self) -> None:
        """Stop if a server could not be asked which weights it holds."""
        for error in self._unreachable.values():
            raise error

    async def probe(self, is_new_study: bool) -> None:
        """Send some requests again wherever answers of different runs would meet unchecked."""
        while doubted := self._doubted(is_new_study):
            for asker, groups in doubted:
                await self._probe(asker, groups)
            for asker, groups in doubted:
                source = self._lines[asker.name].source
                source.read()
                passed = [group for group in groups if not source.why_run_is_outdated(group)]
                source.join([self._caller.run, *passed])
            self._survey()

    def _doubted(self, is_new_study: bool) -> list[tuple[Asker, set[str]]]:
        """Return each asker with its groups of runs that only a probe can vouch for."""
        is_adding = is_new_study or any(one.needs_calls for one in self.surveys.values())
        groups, of_source = {}, dict[str, set[str]]()
        for name, line in self._lines.items():
            groups[name] = set(map(line.source.group_of, self.surveys[name].runs))
            of_source.setdefault(line.source.name, set()).update(groups[name])
        if is_adding:
            self.check_servers_answered()
        doubted = []
        for asker in self._askers:
            source = self._lines[asker.name].source
            if source.evidence == "probe" and (is_adding or len(of_source[source.name]) > 1):
                doubted.append((asker, groups[asker.name] - {source.group_of(self._caller.run)}))
        return [(asker, some) for asker, some in doubted if some]

    async def _probe(self, asker: Asker, groups: set[str]) -> None:
        source = self._lines[asker.name].source
        source.read()

        async def differs(one: tuple[Channel, Call, Completion]) -> bool:
            line, call, kept = one
            again = await self._caller.ask_again(line, call)
            return _said(again) != _said(kept) or not _scored_alike(again, kept)

        for group in sorted(groups):
            if source.why_run_is_outdated(group):
                continue
            chosen = heapq.nsmallest(
                PROBE_SIZE,
                (
                    (line, call, kept)
                    for line, call, kept in self._entries(asker)
                    if kept and source.group_of(kept.run) == group and not source.why_outdated(kept)
                ),
                # Each run probes other requests, so that a change to a few is found in the end.
                key=lambda one: sha256(one[1].key + self._caller.run.encode()),
            )
            async with aclosing(in_order(chosen, differs, PROBE_SIZE)) as replies:
                different = sum([one async for one in replies])
            if not chosen:
                source.outdate(group, "none of its earlier requests could be sent again")
            elif different:
                source.outdate(group, f"{different} of {len(chosen)} {_ANOTHER_REPLY}")

    def _survey(self) -> None:
        for asker in self._askers:
            source, survey = self._lines[asker.name].source, Survey()
            source.read()
            for kept in asker.finished() if asker.finished else ():
                if why := source.why_outdated(kept):
                    survey = Survey(has_outdated_results=True)
                    break
                survey.runs.add(kept.run or "")
            survey.is_finished = bool(asker.finished) and not (
                survey.has_outdated_results or asker.retries
            )
            lacks_some = False
            for _, _, last in () if survey.is_finished else self._entries(asker):
                if last and (why := source.why_outdated(last)):
                    survey.needs_calls = True
                    survey.change = survey.change or Change.of(asker.job, why, last)
                elif last and not (asker.redo and asker.redo(last)):
                    survey.runs.add(last.run or "")
                else:
                    lacks_some = True
            if lacks_some and (asker.retries or not (asker.may_lack_answers and survey.runs)):
                survey.needs_calls = True
            self.surveys[asker.name] = survey

    def _entries(self, asker: Asker) -> Iterator[tuple[Channel, Call, Completion | None]]:
        """Yield each distinct call with the journal's last answer to it, standing or not."""
        line, seen = self._lines[asker.name], set()
        for job, request in asker.requests():
            if job is not line.job:
                line = self._caller.line(job, asker.since)
            if (call := line.backend.call(request)).key not in seen:
                seen.add(call.key)
                yield line, call, line.last_answer(call)


def _scored_alike(one: Completion, other: Completion) -> bool:
    """A server's sums differ in their last digits with what else it is working on."""
    pairs = zip(one.logprobs or (), other.logprobs or (), strict=False)
    return all(isclose(a, b, rel_tol=1e-3, abs_tol=1e-3) for a, b in pairs)


def _said(reply: Completion) -> list[object]:
    """All of a reply that a judge can see. A tool call's id is new each time."""
    calls = [(call.name, call.arguments, call.malformed) for call in reply.tool_calls]
    files = [file.sha256 for file in reply.files]
    return [
        reply.status,
        reply.output,
        reply.thinking,
        calls,
        files,
        reply.extras,
        reply.served_model,
    ]
