import pytest

from evenhand.config.study import Study
from evenhand.core import schemas
from evenhand.core.errors import InputError
from evenhand.engine.jobs.scoring import members_of
from evenhand.judges import Reply, Sample
from support.judging import builtin, rule
from support.scripted import Scripted

ORDER = {
    "$defs": {"id": {"type": "integer"}},
    "type": "object",
    "properties": {"id": {"$ref": "#/$defs/id"}, "next": {"$ref": "#"}},
    "required": ["id"],
}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"id": 7, "next": {"id": 8}}', None),
        ('{"id": 7, "next": {"id": "8"}}', "at $.next.id, '8' is not of type 'integer'"),
        ('{"id": NaN}', "it is not JSON"),
        ('{"id": 7} and more', "it is not JSON"),
        ('{"id": 1, "next": ' * 400 + "{}" + "}" * 400, "it is too deep or too large to check"),
    ],
)
def test_an_answer_that_does_not_fit_is_wrong_and_the_place_is_named(text, reason):
    ruling = rule("json_schema", text, schema=ORDER)
    assert (ruling.score, ruling.reason) == (reason is None, reason)


def test_a_remote_reference_is_refused_and_never_fetched():
    with Scripted(lambda call: "", pages={"/order.json": ORDER}) as server:
        remote = {"$ref": f"{server.url}/order.json"}
        for schema in ({"items": remote}, {"$ref": "#/kept", "kept": {"items": remote}}):
            with pytest.raises(InputError, match="none is fetched"):
                builtin("json_schema", schema=schema)


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ({"type": "text"}, "no JSON Schema"),
        ("order.json", "in full"),
        ({"$ref": "#"}, "without end"),
    ],
)
def test_a_bad_schema_is_refused(schema, why):
    with pytest.raises(InputError, match=rf"judge\.schema: .*{why}"):
        builtin("json_schema", schema=schema)


def test_a_slow_pattern_stops_the_run(monkeypatch):
    monkeypatch.setattr(schemas, "_MOST_S", 0.05)
    with pytest.raises(InputError, match="no repeat inside a repeat"):
        rule("json_schema", f'"{"a" * 60}!"', schema={"pattern": "^(a+)+$"})


def judge_of(name, *schemas):
    model = {"provider": "recorded", "id": "none"}
    arms = [
        {"name": f"a{n}", "model": model, "decoding": {"json_schema": schema}}
        for n, schema in enumerate(schemas)
    ]
    study = Study.model_validate(
        {"name": "t", "samples": {}, "arms": arms, "judge": {"name": name}}
    )
    return members_of(study)[0].judge


@pytest.mark.parametrize("name", ["json_schema", "checks"])
def test_with_no_schema_it_takes_the_one_that_the_arms_agree_on(name):
    sample = Sample("s", columns={"checks": [{"name": "json_schema"}]})
    judge = judge_of(name, None, ORDER)
    assert [judge.rule(sample, Reply(text)).score for text in ('{"id": 7}', "{}")] == [1, 0]
    with pytest.raises(InputError, match="it has no schema"):
        judge_of(name, {"type": "array"}, ORDER).check_sample(sample)
