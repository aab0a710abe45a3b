"""Converts samples and outputs to what the page's script reads: text of a bounded length."""

import msgspec

from evenhand.core.errors import Unfair
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.results import Result, Step
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import File, Store
from evenhand.core.tool_calls import arguments_text, as_reference, calls_in
from evenhand.judges.reading.text import as_text
from evenhand.report.sections.blocks import MOST_CHARS, clipped, short


class ShownFile(msgspec.Struct, omit_defaults=True):
    name: str
    sha256: str
    bytes: int
    width: int | None = None
    height: int | None = None
    text: str | None = None


class ShownTurn(msgspec.Struct, omit_defaults=True):
    role: str
    text: str
    files: tuple[ShownFile, ...] = ()
    calls: tuple[str, ...] = ()


class ShownPart(msgspec.Struct, omit_defaults=True):
    name: str
    score: float | None
    reason: str = ""
    weight: float = 1.0
    of: str = ""
    """The secondary measure whose part it is."""


class ShownStep(msgspec.Struct, omit_defaults=True, kw_only=True):
    kind: str
    status: str = "ok"
    reason: str = ""
    score: float | None = None
    sent: str = ""
    thinking: str = ""
    output: str = ""
    calls: tuple[str, ...] = ()
    files: tuple[ShownFile, ...] = ()


class ShownOutput(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    repeat: int = 0
    status: str = "ok"
    reason: str = ""
    score: float | None = None
    output: str = ""
    read: str | None = None
    """What the judge took for the answer."""
    reference: str | None = None
    """Where it is not the sample's, because this arm was shown the options in another order."""
    label: str | None = None
    true_label: str | None = None
    secondary: tuple[tuple[str, float | None], ...] = ()
    reasons: tuple[tuple[str, str], ...] = ()
    """Each secondary judge's."""
    parts: tuple[ShownPart, ...] = ()
    calls: tuple[str, ...] = ()
    transcript: tuple[ShownTurn, ...] = ()
    logprobs: tuple[float, ...] = ()
    retried: bool = False
    thinking: str = ""
    truncated: bool = False
    tokens: int | None = None
    sent: tuple[ShownTurn | None, ...] = ()
    """None stands for the turn in the same place of the arm's first prompt."""
    cap_hit: bool = False
    ended: str | None = None
    revised_prompt: str = ""
    steps: tuple[ShownStep, ...] = ()
    files: tuple[ShownFile, ...] = ()


class ShownSample(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    id: str
    prompt: str = ""
    reference: str | None = None
    calls: tuple[str, ...] = ()
    """The reference, where that is tool calls."""
    turns: tuple[ShownTurn, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    files: tuple[ShownFile, ...] = ()


class Converter:
    """Converts records whose files are in `store`, and notes the images among those."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.images: list[File] = []

    def sample(self, sample: Sample) -> ShownSample:
        """Convert a sample for the page."""
        return ShownSample(
            id=clipped(sample.sample_id),
            prompt=clipped(sample.prompt),
            reference=self.reference(sample.reference),
            calls=_expected_calls(sample.reference),
            turns=tuple(map(self.turn, sample.messages)),
            columns=tuple(
                (clipped(name), clipped(as_text(value)))
                for name, value in sample.columns.items()
                if value not in (None, "")
            ),
            files=self._files(sample.files),
        )

    def output(self, row: Row, result: Result | None) -> ShownOutput:
        """Convert one row's output for the page.

        `result` holds what a row does not: steps, files, tool calls and a transcript.
        """
        shown = ShownOutput(
            repeat=row.repeat,
            status=clipped(row.status or "unknown"),
            reason=clipped(row.reason) if row.reason else "",
            score=row.score,
            output=clipped(row.output),
            read=_known(row.answer if row.read is None else row.read),
            label=row.label and clipped(row.label),
            true_label=row.true_label and clipped(row.true_label),
            retried=(row.attempts or 0) > (row.calls or 1),
            thinking=clipped(row.thinking) if row.thinking else "",
            truncated=row.truncated,
            tokens=row.output_tokens,
            cap_hit=row.cap_hit,
            ended=row.ended,
        )
        if row.secondary:
            shown.secondary = tuple((short(name), score) for name, score in row.secondary.items())
        if row.secondary_reasons:
            reasons = row.secondary_reasons.items()
            shown.reasons = tuple((short(name), clipped(reason)) for name, reason in reasons)
        if row.parts or row.secondary_parts:
            shown.parts = tuple(
                ShownPart(short(one.name), one.score, clipped(one.reason), one.weight, short(of))
                for of, parts in (("", row.parts), *(row.secondary_parts or {}).items())
                for one in parts or ()
            )
        if result and (result.tool_calls or result.transcript or result.logprobs):
            shown.calls = _calls(result.tool_calls or ())
            shown.transcript = tuple(map(self.turn, result.transcript or ()))
            shown.logprobs = result.logprobs or ()
        if result and (result.steps or result.files):
            scores = iter(row.step_scores)
            shown.steps = tuple(
                self._step(step, next(scores, None) if step.kind == "answer" else None)
                for step in result.steps
            )
            shown.files = self._files(result.files)
            shown.revised_prompt = clipped(result.revised_prompt)
        return shown

    def reference(self, reference: object) -> str | None:
        """Convert a reference for the page."""
        return None if reference is None else clipped(as_text(reference))

    def turn(self, message: Message) -> ShownTurn:
        """Convert one turn of a conversation for the page."""
        files, calls = self._files(message.files), _calls(message.tool_calls)
        return ShownTurn(message.role, clipped(message.content), files, calls)

    def _step(self, step: Step, score: float | None) -> ShownStep:
        return ShownStep(
            kind=step.kind,
            status=step.status,
            reason=clipped(step.reason),
            score=score,
            sent=clipped(step.sent),
            thinking=clipped(step.thinking),
            output=clipped(step.output),
            calls=_calls(step.tool_calls),
            files=self._files(step.files),
        )

    def _files(self, files: tuple[File, ...]) -> tuple[ShownFile, ...]:
        if not files:
            return ()
        self.images += (file for file in files if file.is_image)
        return tuple(
            ShownFile(one.name, one.sha256, one.bytes, one.width, one.height, self._text(one))
            for one in files
        )

    def _text(self, file: File) -> str | None:
        if file.is_image or file.bytes > 100 * MOST_CHARS:
            return None
        try:
            return clipped(self._store.read(file).decode())
        except (UnicodeDecodeError, Unfair):  # Results made elsewhere may come without their files.
            return None


def _calls(calls: tuple[ToolCall, ...]) -> tuple[str, ...]:
    return tuple(clipped(f"{call.name}({arguments_text(call)})") for call in calls)


def _expected_calls(reference: object) -> tuple[str, ...]:
    """Word a reference as tool calls, but only if it has our own form for them."""
    calls = calls_in(reference) if isinstance(reference, list) else None
    return _calls(calls) if calls and as_reference(calls) == reference else ()


def _known(text: str | None) -> str | None:
    return None if text is None else clipped(text)


def inert_json(value: object) -> bytes:
    """Encode a value as JSON with no `<`, so that no text can end the element that holds it."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c")
