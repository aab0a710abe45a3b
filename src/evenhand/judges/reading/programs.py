"""Finds the Python in a reply, and joins it to a sample's prompt and tests. It runs none of it."""

import ast
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from evenhand.core.text import excerpt
from evenhand.judges.reading.text import structure_in

MOST_CHARACTERS = 200_000

_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)[ \t]*+([\w+#.-]*+)[^`]*+")
_PYTHON = ("", "python", "python3", "py", "py3")
_OPENS_CODE = re.compile(r"^(?:def |async def |class |import |from \S+ import |@)", re.M)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_RUN_TEST_CASES = """
import unittest as _unittest
_result = _unittest.TestResult()
_unittest.defaultTestLoader.loadTestsFromNames({names}, __import__("__main__")).run(_result)
for _test, _trace in _result.errors + _result.failures:
    raise AssertionError(f"{{_test}}: {{_trace.strip().splitlines()[-1]}}")
assert _result.testsRun, "no test ran"
"""
_warnings_lock = threading.Lock()


class Stub(NamedTuple):
    """A prompt that is Python, and ends in a function with no body, as HumanEval's do."""

    text: str
    name: str
    indent: str
    """That of the missing body."""


def stub_in(prompt: str | None) -> Stub | None:
    """Return the unfinished function that a prompt is, or holds in a code block."""
    for text in (prompt, *_blocks(prompt)) if prompt and "def " in prompt else ():
        text = text.replace("\r\n", "\n").rstrip() + "\n"
        for ending in ("", "    pass\n"):
            tree = _parsed(text + ending)
            if tree and tree.body and isinstance(last := tree.body[-1], ast.FunctionDef):
                if not all(map(_does_nothing, last.body)):
                    break
                line = (text + ending).split("\n")[last.body[0].lineno - 1]
                if indent := line[: len(line) - len(line.lstrip())]:
                    return Stub(text, last.name, indent)
    return None


def tests_in(cell: Any, entry_point: str | None) -> str:
    """Return a sample's tests as a program that runs them all, or raise ValueError.

    They are statements such as asserts, or a list of those. A function `check(candidate)` that
    they do not call is given `entry_point`, and `test_` functions and unittest's classes are run.
    """
    listed = structure_in(cell)
    if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
        cell = "\n".join(listed)
    text = textwrap.dedent(cell.replace("\r\n", "\n")) if isinstance(cell, str) else ""
    if not text or (tree := _parsed(text)) is None:
        raise ValueError(
            f"its tests, {excerpt(str(cell))}, are not Python. Write them like `assert add(1, 2) "
            "== 3`, as text or as a list of texts."
        )
    if not any(isinstance(node, ast.Assert | ast.Raise | ast.Call) for node in ast.walk(tree)):
        raise ValueError(f"its tests, {excerpt(text)}, assert nothing. Add an `assert`.")
    used, cases = _names_used(tree), list[str]()
    for node in tree.body:
        bases = map(ast.unparse, node.bases) if isinstance(node, ast.ClassDef) else ()
        if isinstance(node, ast.ClassDef) and any("TestCase" in b or b in cases for b in bases):
            cases.append(node.name)
        elif isinstance(node, _DEFINITIONS) and node.name not in used:
            text += _call_of(node, entry_point)
    if not cases:
        return text
    # unittest.main() would exit with status 0, as code that leaves early does.
    return re.sub(r"\bunittest\.main\(", "dict(", text) + _RUN_TEST_CASES.format(names=cases)


def _call_of(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, entry_point: str | None
) -> str:
    """Write the call of a test that nothing calls, which would otherwise pass any code."""
    if node.name != "check" and not node.name.lower().startswith("test"):
        return ""
    if isinstance(node, ast.FunctionDef) and len(node.args.args) == len(node.args.defaults):
        return f"\n{node.name}()\n"
    if node.name != "check":
        raise ValueError(f"nothing runs {node.name} in its tests. Add a line that calls it.")
    if not entry_point or not entry_point.isidentifier():
        raise ValueError(
            "its tests define `check` and never call it. Give the function's name in the column "
            "entry_point, or end the tests with check(NAME)."
        )
    return f"\ncheck({entry_point})\n"


def code_in(reply: str, stub: Stub | None, tests: str) -> list[str] | None:
    """Return the pieces of the reply's program, in order, or None where it holds no valid code."""
    if len(reply) > MOST_CHARACTERS:
        return None
    reply = reply.replace("\r\n", "\n")
    wanted = {stub.name} if stub else _names_used(_parsed(tests)) - _defined(_parsed(tests))
    head = [f"{stub.text}{stub.indent}pass\n"] if stub else []
    blocks = _blocks(reply)
    # A model that only continues the prompt may close a block that it never opened.
    texts = [reply] if _parsed(reply) else [*reversed(blocks), reply.partition("\n```")[0]]
    whole = [(text, tree) for text in map(_without_prose, texts) if (tree := _parsed(text))]
    for text, tree in whole:
        if wanted & _defined(tree, functions_only=True):
            needed = _names_used(tree) - _defined(tree)
            needed |= wanted - _defined(tree)
            helpers = [other for other, its in reversed(whole) if needed & _defined(its)]
            return [*head, *helpers, text]
    for text in texts if stub else ():
        assert stub
        if body := next(filter(_parsed, _as_body(text, stub)), None):
            return [body]
    return [*head, whole[0][0]] if whole and whole[0][1].body else None


def _as_body(text: str, stub: Stub) -> Iterator[str]:
    """Yield the stub with this text as its body, in each way that its indentation may be meant."""
    if text.strip():
        if text.lstrip("\n")[0] in " \t":
            yield stub.text + text
        yield stub.text + textwrap.indent(textwrap.dedent(text), stub.indent)
        yield stub.text + stub.indent + text.lstrip()


def _blocks(text: str) -> list[str]:
    """The code blocks that may be Python. The last need not be closed."""
    blocks: list[list[str]] = []
    opened: re.Match[str] | None = None
    for line in text.split("\n"):
        if opened is None:
            if (opened := _FENCE.fullmatch(line)) and opened[3].lower() in _PYTHON:
                blocks.append([])
            continue
        closes = line.rstrip().endswith(opened[2])
        if opened[3].lower() in _PYTHON:
            code = line.rstrip().rstrip(opened[2][0]) if closes else line
            blocks[-1].append(code.removeprefix(opened[1]))
        if closes:
            opened = None
    return ["\n".join(lines) for lines in blocks]


def _without_prose(text: str) -> str:
    """Cut a text down to its code: from the first definition to the next line that is no Python."""
    if _parsed(text):
        return text
    if _parsed(dedented := textwrap.dedent(text)):
        return dedented
    if not (start := _OPENS_CODE.search(text := text.lstrip(" "))):
        return text
    lines = text[start.start() :].split("\n")
    fault = _parse("\n".join(lines))
    if isinstance(fault, SyntaxError) and 0 < (at := (fault.lineno or 0) - 1) < len(lines):
        is_prose = lines[at][:1].strip() and not _OPENS_CODE.match(lines[at])
        return "\n".join(lines[:at] if is_prose else lines)
    return "\n".join(lines)


def _does_nothing(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)


def _defined(tree: ast.Module | None, functions_only: bool = False) -> set[str]:
    names = set()
    for node in tree.body if tree else ():
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Assign):
            if not functions_only or isinstance(node.value, ast.Lambda):
                names |= {one.id for one in node.targets if isinstance(one, ast.Name)}
        elif isinstance(node, ast.Import | ast.ImportFrom) and not functions_only:
            names |= {one.asname or one.name.partition(".")[0] for one in node.names}
    return names


def _names_used(tree: ast.Module | None) -> set[str]:
    """Return the names that code reads, without any that it assigns or takes as an argument."""
    used, own = set[str](), set[str]()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else own).add(node.id)
        elif isinstance(node, ast.arg):
            own.add(node.arg)
    return used - own


def _parsed(text: str) -> ast.Module | None:
    return tree if isinstance(tree := _parse(text), ast.Module) else None


def _parse(text: str) -> ast.Module | Exception:
    # Python warns of such things as "\d", and the filters belong to all threads.
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return error
