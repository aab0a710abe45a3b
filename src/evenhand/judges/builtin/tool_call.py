"""The judge `tool_call`: the reply's calls are the reference's, by name and arguments."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evenhand.core.errors import InputError
from evenhand.core.records.messages import ToolCall
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import arguments_text, calls_in
from evenhand.judges.base import Options, Reply, accept, judge, reject
from evenhand.judges.reading.text import as_text, is_same_json, structure_in

UNASKED = ToolCall("", "tool_that_was_not_asked_for", {})

_LIKE_A_CALL = re.compile(r"""\s*+[\[{].*?["'](?:arguments|function|tool_use|tool)["']""", re.S)


def wanted_calls(sample: Sample) -> tuple[ToolCall, ...]:
    """Return the calls that a sample's reference asks for. Text or a blank asks for none."""
    reference = structure_in(sample.reference)
    calls = calls_in(reference)
    if calls is None and _LIKE_A_CALL.match(as_text(reference)):
        raise ValueError(
            f"its reference {excerpt(as_text(reference))} looks like tool calls, but cannot be "
            'read. Write it like [{"name": "refund", "arguments": {"order": 7}}].'
        )
    for call in calls or ():
        if call.malformed:
            raise ValueError(
                f"its reference calls {excerpt(call.name)} with arguments that are no JSON "
                "object. Correct them, or leave the sample out."
            )
    return calls or ()


def _needs_references(samples: Iterable[Sample], _: Options) -> Options:
    """Stop where no sample has a reference. One blank cell only asks for no call."""
    blank = [sample.reference is None for sample in samples]
    if blank and all(blank):
        raise InputError(
            "The judge tool_call needs references, and finds none. Name their column with "
            "samples.columns: {reference: NAME}, or set samples.last_turn: reference. The "
            "reference [] asks for no call."
        )
    return {}


def _generated(sample: Sample, _: Options) -> dict[str, Reply]:
    if not (calls := wanted_calls(sample)):
        return {"reference": Reply("Hello."), "call_changed": Reply(tool_calls=(UNASKED,))}
    last = calls[-1]
    changed = replace(last, arguments={name: [value] for name, value in last.arguments.items()})
    return {
        "reference": Reply(tool_calls=calls),
        "empty": Reply(),
        "call_changed": Reply(tool_calls=(*calls[:-1], changed if last.arguments else UNASKED)),
    }


_REFUND = [{"name": "refund", "arguments": {"order": 7, "notify": True}}]


@judge(
    operands="the reply's tool calls and the reference's",
    check=lambda sample, _: wanted_calls(sample),
    learn=_needs_references,
    generated=_generated,
    controls=[
        accept(
            tool_calls=[{"name": "refund", "arguments": '{"notify": true, "order": 7.0}'}],
            reference=_REFUND,
        ),
        reject(tool_calls=[_REFUND[0] | {"name": "cancel"}], reference=_REFUND),
        reject(tool_calls=[_REFUND[0] | {"arguments": '{"order": 7'}], reference=_REFUND),
        reject("I have refunded order 7.", reference=_REFUND),
        reject(tool_calls=_REFUND, reference="Which order do you mean?"),
    ],
)
def tool_call(
    sample: Sample, reply: Reply, *, ordered: bool = False, allow_extra: bool = False
) -> bool | tuple[bool, str]:
    """The reply's tool calls are the reference's. A reference with no call asks for none."""
    # An agent's calls were run on the way to its answer.
    run = (call for step in reply.steps if step.kind == "action" for call in step.tool_calls)
    made, wanted = reply.tool_calls or tuple(run), wanted_calls(sample)
    for call in made:
        if call.malformed:
            return False, f"its arguments are no JSON object: {_shown([call])}"
    extra, missing = list(made), []
    for call in wanted:
        if (at := next((n for n, one in enumerate(extra) if _same(one, call)), None)) is None:
            missing.append(call)
        else:
            del extra[at]
    if missing:
        instead = f"it called {_shown(extra)}" if extra else "it made no such call"
        return False, f"{_shown(missing)} was asked for, and {instead}"
    if extra and not (allow_extra and wanted):
        return False, f"{_shown(extra)} was not asked for"
    rest = iter(made)
    if ordered and not all(any(_same(one, call) for one in rest) for call in wanted):
        return False, "the calls are right, but in another order"
    return True


def _same(made: ToolCall, wanted: ToolCall) -> bool:
    return made.name == wanted.name and is_same_json(made.arguments, wanted.arguments)


def _shown(calls: Sequence[ToolCall]) -> str:
    shown = ", ".join(f"{call.name[:80]}({arguments_text(call)[:200]})" for call in calls[:3])
    return f"{shown} and {len(calls) - 3:,} more" if len(calls) > 3 else shown
