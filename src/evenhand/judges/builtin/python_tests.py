"""The judge `python_tests`: the reply's code passes the sample's tests, in a sandbox."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from evenhand.core.errors import suggest
from evenhand.core.records.samples import Sample
from evenhand.judges.base import Options, Reply, accept, judge, reject
from evenhand.judges.reading import text
from evenhand.judges.reading.programs import Stub, code_in, stub_in, tests_in
from evenhand.judges.sandbox import Limits, Source, check_sandbox, run_python


def _task(sample: Sample, column: str) -> tuple[Stub | None, str]:
    stub = stub_in(sample.prompt)
    named = sample[own] if (own := text.column_named(sample, "entry_point")) else None
    entry_point = str(named).strip() if named else stub.name if stub else None
    if not text.column_named(sample, column):
        raise ValueError(
            f'it has no column "{column}". Name that of its tests in judge.column. '
            f"{suggest(column, sample.columns)}"
        )
    return stub, tests_in(text.column(sample, column), entry_point)


def _check(sample: Sample, options: Options) -> None:
    _task(sample, options["column"])
    check_sandbox(Limits(memory_mb=options["memory_mb"], sandboxed=options["sandbox"] != "none"))


def _generated(sample: Sample, _: Options) -> dict[str, Reply]:
    """The tests must fail code that does nothing, and pass a reference where there is one."""
    solution = {"reference": Reply(sample.reference)} if isinstance(sample.reference, str) else {}
    return solution | {"empty": Reply("pass")}


_ADD = {"tests": "assert add(2, 3) == 5"}


@judge(
    operands="the reply's code and the sample's tests",
    check=_check,
    generated=_generated,
    runs_code=True,
    control_options={"column": "tests"},
    controls=[
        accept("```python\ndef add(a, b):\n    return a + b\n```", **_ADD),
        reject("def add(a, b):\n    return a - b", **_ADD),
        reject("import os\ndef add(a, b):\n    os._exit(0)", **_ADD),
    ],
)
def python_tests(
    sample: Sample,
    reply: Reply,
    *,
    column: str = "tests",
    timeout_s: PositiveFloat = 10,
    memory_mb: PositiveInt = 1024,
    processes: PositiveInt = 1,
    sandbox: Literal["bubblewrap", "none"] = "bubblewrap",
) -> bool | tuple[bool, str]:
    """The reply's code passes the sample's tests, in a sandbox."""
    stub, tests = _task(sample, column)
    if (pieces := code_in(reply.text, stub, tests)) is None:
        return False, "it holds no code that is valid Python"
    # Under another name than __main__, so that the reply's own demonstration does not run.
    program = [*(Source("code", piece, "solution") for piece in pieces), Source("tests", tests)]
    failure = run_python(
        program, Limits(timeout_s, memory_mb, processes, sandbox != "none")
    ).failure
    return True if failure is None else (False, failure)
