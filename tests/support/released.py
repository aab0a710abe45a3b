"""The study that format version 1 left on a user's disk, and the server that it ran on.

tests/release/make.py wrote the archive at commit 9f5ed49. It must never be made again by a later
engine: what it holds is what users have.
"""

import re
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from support.data import ROOT
from support.project import Project
from support.scripted import Scripted

ARCHIVE = ROOT / "tests/release/study-v1.zip"
PORT = 18743
"""The journal finds a call by its address, so this one cannot be chosen afresh."""

GRADED = ("name=graded", "judge=grader")
"""The overrides of the archive's other study, which a model judges."""


def answer(call):
    """As an arm, right on every sum after examples and on a third without. As a judge, fair."""
    if blocks := dict(re.findall(r"<(\w+)>\n(.*?)\n?</\1>", call.text, re.DOTALL)):
        right = blocks["reference"] in re.findall(r"\w+", blocks["reply"])
        return f"VERDICT: {'PASS' if right and blocks['reply'] != blocks['task'] else 'FAIL'}"
    n = int(re.findall(r"(\d+) \+ 100", call.text)[-1])
    return f"{n + 100 + (len(call.body['messages']) == 1 and n % 3 > 0)}!"


@contextmanager
def its_server():
    lock = FileLock(Path(tempfile.gettempdir()) / f"evenhand-tests-{PORT}.lock")
    with lock, Scripted(answer, port=PORT) as server:
        yield server


def unpacked(root):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(root)
    return Project(root)
