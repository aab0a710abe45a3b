"""Defines what a judge is given, what it gives back, and what it declares about itself."""

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from evenhand.core.hashing import sha256
from evenhand.core.records.judging import Direction, Scale
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.results import Part, Step
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store, media_type_of
from evenhand.core.tool_calls import calls_in

if TYPE_CHECKING:
    from PIL.Image import Image

Options = Mapping[str, Any]
Must = Literal["accept", "reject"]
Function = TypeVar("Function", bound=Callable[..., Any])


class Unparsable(Exception):
    """Raised inside a judge, it is the same as returning ("unparsable", message)."""


class Reply(msgspec.Struct, frozen=True):
    """`text` is the answer: the output, or what the arm's `extract` took out of it."""

    text: str = ""
    thinking: str = ""
    files: tuple[File, ...] = ()
    steps: tuple[Step, ...] = ()
    store: Store | Mapping[str, bytes] | None = None
    """Where the files are: on disk, or for a control in memory, by hash."""
    extras: dict[str, Any] = {}
    """What an application gave beside its output."""
    tool_calls: tuple[ToolCall, ...] = ()
    """The calls that are part of the answer, each with its `name` and `arguments`."""
    transcript: tuple[Message, ...] = ()
    """Every turn of a conversation but the system's. It ends with this reply."""
    logprobs: tuple[float, ...] = ()
    """Under `likelihood`: the natural log of each continuation's probability."""

    def read(self, file: File) -> bytes:
        """Return the bytes of one of the sample's files or the reply's."""
        if isinstance(self.store, Store):
            return self.store.read(file)
        return (self.store or {})[file.sha256]

    def file(self, name: str) -> bytes | None:
        """Return the bytes of the reply's file of that name, or None where it left none."""
        return next((self.read(file) for file in self.files if file.name == name), None)

    def image(self, file: File | None = None) -> "Image":
        """Open an image, by default the reply's first. A reply with none is unparsable."""
        from PIL import Image

        file = file or next((file for file in self.files if file.is_image), None)
        if file is None:
            raise Unparsable("the reply holds no image")
        data = self.read(file)
        try:
            image = Image.open(io.BytesIO(data))
            image.load()
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            raise Unparsable(f"{file.name} does not decode as an image") from None
        return image


class Ruling(msgspec.Struct, frozen=True):
    """A score, or None where the reply is unparsable."""

    score: float | None
    reason: str | None = None
    label: str | None = None
    """The class that the answer was read as."""
    true_label: str | None = None
    read: str | None = None
    """The part of the reply that was taken for the answer, letter for letter."""
    parts: tuple[Part, ...] = ()
    """The checks or criteria behind the score, each with its own score and reason."""
    counts: tuple[int, ...] = ()
    """What the reply adds to BLEU or chrF over the corpus."""

    @property
    def unparsable(self) -> bool:
        return self.score is None


class Control(msgspec.Struct, frozen=True):
    """A reply whose ruling is known beforehand."""

    sample: Sample
    reply: Reply
    must: Must
    against: Reply | None = None
    """What a pairwise judge compares the reply with."""


def accept(text: str = "", **given: Any) -> Control:
    """Declare a reply that the judge must accept. See `control` for the keywords."""
    return control("accept", text, **given)


def reject(text: str = "", **given: Any) -> Control:
    """Declare a reply that the judge must reject. See `control` for the keywords."""
    return control("reject", text, **given)


def control(
    must: Must,
    text: str,
    /,
    *,
    prompt: str | None = None,
    reference: Any = None,
    inputs: "Mapping[str, bytes | str | Image] | None" = None,
    files: "Mapping[str, bytes | str | Image] | None" = None,
    against: str | None = None,
    tool_calls: Any = None,
    **columns: Any,
) -> Control:
    """Make a control: a sample, a reply, and what the judge must do with it.

    `inputs` are the sample's files and `files` and `tool_calls` the reply's. Other keywords are
    columns.
    """
    store: dict[str, bytes] = {}
    sent = tuple(_keep(name, content, store) for name, content in (inputs or {}).items())
    left = tuple(_keep(name, content, store) for name, content in (files or {}).items())
    sample = Sample("control", prompt, reference, files=sent, columns=columns)
    rival = None if against is None else Reply(against)
    reply = Reply(text, files=left, store=store, tool_calls=calls_of(tool_calls))
    return Control(sample, reply, must, rival)


def calls_of(written: Any) -> tuple[ToolCall, ...]:
    """Read the tool calls of a control, or raise ValueError."""
    if (calls := calls_in(written or [])) is None:
        raise ValueError("write tool_calls like [{name: refund, arguments: {order: 7}}]")
    return calls


def _keep(name: str, content: "bytes | str | Image", store: dict[str, bytes]) -> File:
    if isinstance(content, bytes | str):
        data = content.encode() if isinstance(content, str) else content
        file = File(name, sha256(data), media_type_of(name), len(data))
    else:
        content.save(buffer := io.BytesIO(), "PNG")
        data = buffer.getvalue()
        file = File(name, sha256(data), "image/png", len(data), *content.size)
    store[file.sha256] = data
    return file


@dataclass(frozen=True, kw_only=True)
class judge:
    """The decorator by which a function `(sample, reply, **options)` declares itself."""

    low: float | None = 0.0
    high: float | None = 1.0
    better: Direction = "higher"
    threshold: float | None = None
    """The score from which a reply counts as accepted; by default the best end of the range."""
    controls: Iterable[Control] | Callable[[], Iterable[Control]] = ()
    """A function, where they take time to make."""
    control_options: Options = field(default_factory=dict)
    """Options that the controls were written for, whatever the config says."""
    form_only: bool = False
    """It judges form and not content, so a wrong answer in good form is no fault of its."""
    graded: bool = False
    """A good reply seldom gets its best score, so it cannot confirm that a reply is a refusal."""
    operands: str = "the reply and the sample"
    needs_reference: bool | Callable[[Options], bool] = False
    check: Callable[[Sample, Options], object] | None = None
    """Raises ValueError, with the remedy, for a sample that cannot be judged."""
    learn: Callable[[Iterable[Sample], Options], Options] | None = None
    """Gives the options whose defaults come from the samples."""
    pairwise: bool = False
    """It rules on a reply against the baseline's. Only a judge that asks a model can."""
    wants_only_the_answer: bool = False
    """A right answer inside a sentence is wrong to it, which the audit then looks for."""
    gives_labels: bool = False
    """Its ruling names the sample's true class, even for a reply with no answer."""
    takes_unanswerable: bool = False
    """An empty list is a reference, which says that the question has no answer."""
    generated: Callable[[Sample, Options], Mapping[str, Reply]] | None = None
    """Makes a sample's controls, by their kinds, where those made from its text would not fit."""
    runs_code: bool = False
    """It waits for a program, so several replies are judged at once."""

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower"):
            raise ValueError(f'better is "higher" or "lower", not "{self.better}"')
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be less than high")
        if self.threshold is None and self.best is None:
            raise ValueError("a range that is open at its better end needs a threshold")
        if not callable(self.controls):
            object.__setattr__(self, "controls", tuple(self.controls))

    def __new__(cls, function: Any = None, /, **_: Any) -> Any:
        """Lets `@judge` stand without brackets."""
        return super().__new__(cls) if function is None else cls()(function)

    def __call__(self, function: Function) -> Function:
        vars(function)["declared"] = self
        return function

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.low, self.high, self.better)

    @property
    def best(self) -> float | None:
        return self.high if self.better == "higher" else self.low

    @property
    def worst(self) -> float | None:
        return self.low if self.better == "higher" else self.high

    def accepts(self, score: float | None) -> bool:
        """Return whether a score is good enough to count as accepted."""
        bar = self.best if self.threshold is None else self.threshold
        if score is None or bar is None:
            return False
        return score >= bar if self.better == "higher" else score <= bar
