"""Finds out whether a sample stands in a prompt's examples, or in training data."""

import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.data.tables.folder import files_under
from evenhand.data.tables.text import UNREADABLE, encoding_of, first_bytes, open_bytes

_TELLING_BYTES = 24
"""A shorter input turns up inside other text by chance, so it must be a line by itself."""
_SHORTEST_IN_FILES = 10
_PIECE = 1 << 21
_BATCH_BYTES = 4_000_000
"""Of samples' text in one pass over the files, which bounds the memory of the index."""

_LABEL = re.compile(r"^[^:]{1,20}:|^[-*]|^\d+[.)]")
BREAK = b"\n"
"""Stands where a line, a tab-separated cell or a quotation starts or ends."""

_ESCAPED = re.compile(r"(\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*)")
_BREAKS = bytes.maketrans(b'\r\t"', BREAK * 3)
_DROPPED = b" \x0b\x0c\\'"
_PLAIN = {"“": '"', "”": '"', "‘": "'", "’": "'", "–": "-", "—": "-", "−": "-", "。": "."}


def fold(text: str) -> bytes:
    """Reduce a text to UTF-8 in lower case, with no spaces, accents or escapes, and with BREAKs."""
    if len(parts := _ESCAPED.split(text)) > 1:
        # One call for all the escapes: a call for each would take most of a search's time.
        parts[1::2] = json.loads('["' + '","'.join(parts[1::2]) + '"]')
        text = "".join(parts)
    if not text.isascii():
        import numpy as np

        for letter in "ßﬁﬂ":  # These stand for two letters, which the table cannot give.
            text = text.replace(letter, letter.casefold())
        units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2")
        text = _plain_forms().take(units).tobytes().decode("utf-16-le", "ignore")
    data = text.encode().lower()
    if b"\\" in data:
        # Samples are folded alike, so LaTeX's \times loses its t on both sides.
        data = data.replace(b"\\n", BREAK).replace(b"\\r", BREAK).replace(b"\\t", BREAK)
    return data.translate(_BREAKS, _DROPPED)


@cache
def _plain_forms() -> Any:
    """For each UTF-16 unit, its plain form: a lookup is many times faster than normalising."""
    import numpy as np

    return np.array([ord(_plain_form(chr(unit))) for unit in range(1 << 16)], "<u2")


def _plain_form(letter: str) -> str:
    if letter.isascii():
        return letter
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", _PLAIN.get(letter, letter)))
    if not bare or letter.isspace() or unicodedata.category(letter) == "Cf":
        return " "
    bare = bare.casefold()
    return bare if len(bare) == 1 and ord(bare) < 1 << 16 else letter


def found_in_text(inputs: Iterable[tuple[str, str]], text: str) -> list[str]:
    """Return the ids of the inputs that stand whole in `text`, in any spacing and case."""
    lines = [_squeezed(line) for line in text.splitlines()]
    whole = "".join(lines)
    alone = {*lines, *(_LABEL.sub("", line, count=1) for line in lines)}
    alone |= {line.strip("\"'“”") for line in alone}

    def stands(wanted: str) -> bool:
        if len(wanted) < 4 and wanted.isascii():
            return False
        if wanted in alone:
            return len(wanted) > 1
        if len(wanted.encode()) < _TELLING_BYTES or wanted not in whole:
            return False
        # "... 2 + 3" does not stand in "... 2 + 34", but it does where "4" starts the next line.
        before = r"(?<!\d)" if wanted[0].isdigit() else ""
        after = r"(?!\d)" if wanted[-1].isdigit() else ""
        pattern = before + r"\s*".join(map(re.escape, wanted)) + after
        return re.search(pattern, _lowered(text)) is not None

    return [sample_id for sample_id, given in inputs if stands(_squeezed(given))]


def found_in_files(
    inputs: Iterable[tuple[str, str]], paths: Iterable[Path]
) -> dict[Path, list[str]]:
    """Return each file that holds exact or near copies of the inputs, with their ids.

    A folder is searched whole.
    """
    files = [file for path in paths for file in _training_files(path)]
    found: dict[Path, list[str]] = defaultdict(list)
    for ids in _batches(inputs) if files else ():
        for file, texts in _search(list(ids), files):
            found[file] += [sample_id for text in ids if text in texts for sample_id in ids[text]]
    return dict(found)


def _lowered(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _squeezed(text: str) -> str:
    return "".join(_lowered(text).split())


def _training_files(path: Path) -> Iterable[Path]:
    if not path.exists():
        raise InputError(f"samples.training_data: {path} does not exist. Check the path.")
    return files_under(path) if path.is_dir() else [path]


def _batches(inputs: Iterable[tuple[str, str]]) -> Iterator[dict[bytes, list[str]]]:
    """Folded texts, each with the ids of the samples that have it."""

    ids: dict[bytes, list[str]] = {}
    size = 0
    for sample_id, text in inputs:
        folded = fold(text).replace(BREAK, b"")
        if len(folded) >= _SHORTEST_IN_FILES:
            ids.setdefault(folded, []).append(sample_id)
            size += len(folded)
        if size > _BATCH_BYTES:
            yield ids
            ids, size = {}, 0
    if ids:
        yield ids


def _search(texts: list[bytes], files: list[Path]) -> Iterator[tuple[Path, set[bytes]]]:
    from evenhand.data.samples.copies import SHORTEST, CopyFinder

    short = {text for text in texts if len(text) < SHORTEST}
    long = [text for text in texts if len(text) >= SHORTEST]
    finder = CopyFinder(long) if long else None
    for file in files:
        lines: set[bytes] = set()
        copies: set[int] = set()
        piece = b""
        for folded in map(fold, _pieces(file)):
            if short:
                lines |= short.intersection(folded.split(BREAK))
            if finder:
                piece = piece[-finder.overlap :] + folded.replace(BREAK, b"")
                copies |= finder.find(piece, copies)
        if lines or copies:
            yield file, lines | {long[index] for index in copies}


def _pieces(path: Path) -> Iterator[str]:
    """A file's text in pieces. What is not text is refused: a search of it would find nothing."""
    try:
        start = first_bytes(path)
        if start.startswith(b"PAR1\x15"):
            from evenhand.data.tables.parquet import texts_in

            yield from texts_in(path)
            return
        encoding = encoding_of(start)
        with io.TextIOWrapper(open_bytes(path), encoding, "replace", newline="") as file:
            while piece := file.read(_PIECE) + file.readline(_PIECE):
                if piece.count("\ufffd") > max(len(piece) // 20, 3):
                    raise InputError(
                        f"samples.training_data: {path} is not UTF-8 text, gzip or Parquet. "
                        "Unpack or convert it, or name only the files that hold text."
                    )
                yield piece
    except UNREADABLE as error:
        raise InputError(
            f"samples.training_data: {path} cannot be read: {error}. Check that it is whole."
        ) from None
