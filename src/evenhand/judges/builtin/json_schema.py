"""The judge `json_schema`: the answer is JSON that fits a schema."""

from typing import Annotated, Any

from pydantic import PlainValidator

from evenhand.core.records.samples import Sample
from evenhand.core.schemas import check_schema, misfit
from evenhand.judges.base import Options, Reply, accept, judge, reject
from evenhand.judges.reading.text import structure_in, unfenced


def _checked(schema: Any) -> Any:
    if schema is not None:
        check_schema(schema := structure_in(schema))
    return schema


def _check(_: Sample, options: Options) -> None:
    if options["schema"] is None:
        raise ValueError(
            "it has no schema. Set the judge's `schema`, or give the arms one decoding.json_schema."
        )


_ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


@judge(
    operands="the answer and a JSON Schema",
    form_only=True,
    check=_check,
    control_options={"schema": _ORDER},
    controls=[
        accept('{"id": 7}'),
        accept('Here it is:\n```json\n{"id": 7}\n```'),
        reject('{"id": "7"}'),
        reject("{}"),
        reject('{"id": 7'),
    ],
)
def json_schema(
    sample: Sample, reply: Reply, *, schema: Annotated[Any, PlainValidator(_checked)] = None
) -> bool | tuple[bool, str]:
    """The answer, or its last code block, is JSON that fits the schema."""
    fault = misfit(schema, unfenced(reply.text))
    return True if fault is None else (False, fault)
