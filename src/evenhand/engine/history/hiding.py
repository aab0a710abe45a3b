"""Keeps held-out samples out of what a run says: its news, its findings and its errors.

A judge, a server or the user's own code may quote a sample in any words. So messages are masked
where they leave the run, and nothing below has to know that the samples are sealed.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.core.context import Context, context, using
from evenhand.core.errors import EvenhandError
from evenhand.core.files import read_lines
from evenhand.core.records.findings import Finding
from evenhand.core.records.results import Result
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.holdout import holds_sealed

_MASK = "…"
_SPAN, _STRIDE, _LEAST = 16, 4, 4
_WORD = re.compile(r"\w(?:[\w./-]*\w)?")
_OUR_QUOTE = re.compile(r'(Did you mean )?"([^"\n]*)"')
_PYTHONS_QUOTE = re.compile(r"(?<!\w)'([^'\n]+)'")
_NOTE = "Text that may be from a held-out sample is hidden here."


@contextmanager
def hiding(workspace: Workspace, study: Study) -> Iterator[None]:
    """Mask the held-out samples in all that is said or raised inside the block, during a look.

    This holds under `--show` too, since rows are shown only once the look is on record. So it does
    for the errors of any other run that has sealed samples and has not used them up yet.
    """
    mask = _Mask(workspace, study)

    def masked_error(text: str) -> str:
        return mask(text, outputs=True) if _must_hide(workspace, study) else text

    speaker = _Masked(context(), mask) if study.samples.confirm else context()
    with _masking_errors(masked_error), using(speaker):
        yield


def hiding_quotes(study: Study) -> AbstractContextManager[None]:
    """Mask the cells that an error quotes, while a table is read that has held-out rows in it."""
    return _masking_errors(lambda text: _without_quotes(text, _config_texts(study)))


def hidden_findings(
    workspace: Workspace, study: Study, findings: Iterable[Finding]
) -> tuple[Finding, ...]:
    """Take the samples' ids and text out of the findings that are known before any call.

    That is only where some of the frozen samples are held out.
    """
    if not _must_hide(workspace, study):
        return tuple(findings)
    mask = _Mask(workspace, study)

    def hidden(found: Finding) -> Finding:
        text = _WORD.sub(lambda w: _MASK if w[0] in found.sample_ids else w[0], found.message)
        return replace(found, message=mask(text), sample_ids=())

    return tuple(map(hidden, findings))


def _must_hide(workspace: Workspace, study: Study) -> bool:
    with suppress(EvenhandError):  # A damaged history must not take the place of another error.
        return bool(study.samples.confirm) or holds_sealed(workspace)
    return False


@contextmanager
def _masking_errors(mask: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except EvenhandError as error:
        if (masked := mask(str(error))) == str(error):
            raise
        error.args = (masked if masked.endswith(_NOTE) else f"{masked} {_NOTE}",)
        raise error from None


class _Masked(Context):
    def __init__(self, inner: Context, mask: Callable[[str], str]) -> None:
        self._inner, self._mask = inner, mask

    def tell(self, text: str = "") -> None:
        self._inner.tell(self._mask(text))

    def warn(self, text: str) -> None:
        self._inner.warn(self._mask(text))

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        return self._inner.progress(label, total)

    def confirm(self) -> bool:
        return self._inner.confirm()

    def objects_to(self, question: str) -> bool:
        return self._inner.objects_to(question)


class _Mask:
    """Masks what is in quotes, any stretch of a frozen sample's text, and any whole cell."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace, self._study = workspace, study
        self._read_for: object = None
        self._cells: set[str] = set()
        self._all = ""

    def __call__(self, text: str, outputs: bool = False) -> str:
        self._read(outputs)
        text = _without_quotes(self._without_stretches(text), self._ours)
        text = _PYTHONS_QUOTE.sub(lambda q: f"'{_MASK}'" if q[1] in self._all else q[0], text)
        for cell in sorted((one for one in self._cells if one in text), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(cell)}(?!\w)", _MASK, text)
        return _WORD.sub(lambda word: _MASK if self._is_a_code(word[0]) else word[0], text)

    @cached_property
    def _ours(self) -> set[str]:
        return _config_texts(self._study)

    def _is_a_code(self, word: str) -> bool:
        """Return whether a word is a code from a sample, such as an order number."""
        is_code = len(word) >= _LEAST and _is_mixed(word) and word not in self._ours
        return is_code and word in self._all

    def _without_stretches(self, text: str) -> str:
        def stands(start: int) -> bool:
            return 0 <= start <= len(text) - _SPAN and text[start : start + _SPAN] in self._all

        kept, done, start = [], 0, 0
        while start <= len(text) - _SPAN:
            if not stands(start):
                start += _STRIDE
                continue
            first = last = start
            while first > done and stands(first - 1):
                first -= 1
            while stands(last + 1):
                last += 1
            kept += [text[done:first], _MASK]
            done = start = last + _SPAN
        return "".join([*kept, text[done:]])

    def _read(self, outputs: bool) -> None:
        workspace = self._workspace
        stamp = workspace.samples.stat().st_mtime_ns if workspace.samples.exists() else None
        if (stamp, outputs) == self._read_for:
            return
        self._read_for, texts = (stamp, outputs), set[str]()
        with suppress(EvenhandError):  # The run may have stopped before these were written.
            for sample in read_lines(workspace.samples, Sample):
                turns = [turn.content for turn in sample.messages]
                own_id = sample.sample_id.partition("/")[2] if self._study.tasks else ""
                names = [file.name for file in sample.files]
                texts.update(_texts_in([*sample.cells.values(), own_id, *turns, *names]))
            for arm in self._study.arms if outputs else ():
                texts.update(one.output for one in read_lines(workspace.results(arm.name), Result))
        self._all = "\0".join(texts)
        self._cells = {
            one
            for one in map(str.strip, texts)
            if (len(one) >= _LEAST or _is_mixed(one)) and len(one) < _SPAN + _STRIDE
            if one not in self._ours and any(map(str.isalpha, one))
        }


def _is_mixed(word: str) -> bool:
    return any(map(str.isalpha, word)) and any(map(str.isdigit, word))


def _without_quotes(text: str, ours: set[str]) -> str:
    return _OUR_QUOTE.sub(lambda q: q[0] if q[1] or q[2] in ours else f'"{_MASK}"', text)


def _config_texts(study: Study) -> set[str]:
    """Return the texts of the config, which are no secret and which an error may name."""
    config = study.model_dump(mode="json")
    return {*_texts_in(config, keys=True)}


def _texts_in(value: Any, keys: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in([*value.values(), *(value if keys else ())], keys)
    elif isinstance(value, list):
        for one in value:
            yield from _texts_in(one, keys)
