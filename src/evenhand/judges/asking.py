"""Asks a model for its rulings. Its calls go through `Caller`, as an arm's do."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

from msgspec.structs import astuple, replace

from evenhand.config.model import Decoding
from evenhand.config.study import Arm, Failures, Job
from evenhand.core.records.calls import Completion, Request
from evenhand.core.store import Store
from evenhand.judges.base import Ruling
from evenhand.judges.builtin import llm
from evenhand.judges.builtin.checks import combined, listed_for
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.request import JudgeRequest, Opinion
from evenhand.models.calls import Ask


def job_of_judge(judge: LoadedJudge, max_retries: int) -> Job:
    """Make the job by which a model judge's calls are made."""
    options = judge.options
    decoding = Decoding(temperature=0, max_tokens=options["max_tokens"], think=options["think"])
    return Job(
        arm=Arm(name="judge", model=options["model"], decoding=decoding),
        failures=Failures(max_retries=max_retries, refusals=None),
    )


def split(asked: JudgeRequest) -> list[JudgeRequest]:
    """Return a request for each of a sample's checks where one may ask a model, or else itself."""
    if not (asked.judge.named and asked.judge.asks_model):
        return [asked]
    listed = listed_for(asked.sample, asked.judge.options)
    return [JudgeRequest(check.judge, check.sample, asked.replies) for check in listed]


def joined(asked: JudgeRequest, ruled: Sequence[list[Ruling]]) -> list[Ruling]:
    """Make a request's rulings of those on the requests that it was split into."""
    if not (asked.judge.named and asked.judge.asks_model):
        return ruled[0]
    options, whole = asked.judge.options, list[Ruling]()
    for rulings in zip(*ruled, strict=True):
        one = combined(listed_for(asked.sample, options), rulings, options["combine"])
        served = _served_by(each.served for each in rulings if isinstance(each, Opinion))
        whole.append(Opinion(one.score, one.reason, parts=one.parts, served=served))
    return whole


def requests_of(asked: JudgeRequest, store: Store) -> Iterator[Request]:
    """Yield the most calls that `opinions` could make for this request."""
    _bring_images(asked, store)
    for reply in asked.replies:
        yield from llm.requests(asked.sample, reply, asked.rival, asked.judge.options)


def is_unreadable(judge: LoadedJudge, completion: Completion) -> bool:
    """Return whether one of the judge's calls gave no verdict."""
    return llm.read_verdict(completion, llm.verdicts_of(judge.options)).score is None


async def opinions(
    asked: JudgeRequest, ask: Ask, store: Store
) -> tuple[list[Ruling], list[Completion]]:
    """Ask the model for its rulings, and return them with the calls behind them.

    `store` is where `ask` finds images.
    """
    _bring_images(asked, store)
    judge, sample, replies, rival = astuple(asked)
    function: Callable[..., Awaitable[Opinion]] = judge.function
    calls: list[Completion] = []

    async def noting(request: Request) -> Completion:
        calls.append(await ask(request))
        return calls[-1]

    ruled = [await function(sample, reply, rival, noting, **judge.options) for reply in replies]
    served = _served_by(call.served for call in calls)
    return [replace(opinion, served=served) for opinion in ruled], calls


def _served_by(names: Iterable[str | None]) -> str | None:
    """Name, each once, the models that the servers said had answered some calls."""
    return " and ".join(sorted(set(filter(None, names)))) or None


def _bring_images(asked: JudgeRequest, store: Store) -> None:
    for shown in filter(None, (*asked.replies, asked.rival)):
        for file in shown.files:
            if file.is_image and not store.path(file).exists():
                store.put(shown.read(file), file.name, file.media_type)
