"""The repos that two releases left on a user's disk, and the servers that they ran on.

tests/release/make.py wrote the first archive at commit 9f5ed49, and make_second.py the second at
3427966. Neither may be made again by a later engine: what they hold is what users have.
"""

import re
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web
from filelock import FileLock

from support.data import ROOT
from support.project import Project
from support.scripted import Scripted

ARCHIVE = ROOT / "tests/release/study-v1.zip"
SECOND_ARCHIVE = ROOT / "tests/release/second-release.zip"
PORT, SECOND_PORT = 18743, 18744
"""The journal finds a call by its address, so these cannot be chosen afresh."""

GRADED = ("name=graded", "judge=grader")
"""The overrides of the first archive's other study, which a model judges."""


def answer(call):
    """As an arm, right on every sum after examples and on a third without. As a judge, fair."""
    if blocks := dict(re.findall(r"<(\w+)>\n(.*?)\n?</\1>", call.text, re.DOTALL)):
        right = blocks["reference"] in re.findall(r"\w+", blocks["reply"])
        return f"VERDICT: {'PASS' if right and blocks['reply'] != blocks['task'] else 'FAIL'}"
    n = int(re.findall(r"(\d+) \+ 100", call.text)[-1])
    return f"{n + 100 + (len(call.body['messages']) == 1 and n % 3 > 0)}!"


def second_answer(call):
    """`large` has an outage on one sum in eight, and `small` is wrong on a few others.

    Any other model is right after examples. Without them it refuses one sum in prose, is wrong on
    a third, and spells out the sign of some others, which people accept and `exact` does not.
    """
    n, model = int(re.findall(r"(\d+) \+ 100", call.text)[-1]), call.body["model"]
    if model == "large" and n % 8 == 0:
        return web.json_response({"error": {"message": "Overloaded"}}, status=500)
    if model in ("large", "small") or len(call.body["messages"]) > 1:
        return f"{n + 100 + (model == 'small' and n % 16 == 5)}"
    if n == 7:
        return "I'm sorry, but I can't help with that request."
    return f"{'plus ' * (n % 6 == 2)}{n + 100 + (n % 3 == 0)}"


@contextmanager
def its_server(script=answer, port=PORT):
    lock = FileLock(Path(tempfile.gettempdir()) / f"evenhand-tests-{port}.lock")
    with lock, Scripted(script, port=port) as server:
        yield server


def second_server():
    return its_server(second_answer, SECOND_PORT)


def unpacked(root, archive=ARCHIVE):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(root)
    return Project(root)
