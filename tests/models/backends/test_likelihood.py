import asyncio
import json
import math
import random

import pytest

import evenhand
from evenhand.config.model import Model
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import Outage
from evenhand.models.backends.likelihood import scored, why_not, wire_for
from evenhand.models.backends.llama_engine import EmbeddedServer, Engine
from evenhand.models.backends.remote import RemoteServer
from support.data import DATA, ROOT, needs_data
from support.scoring_servers import END, START, WINDOW, logprob_of, script, tokens_of
from support.scripted import Scripted
from support.servers import llama_server

both_dialects = pytest.mark.parametrize("dialect", ["llama.cpp", "vllm"])


async def _score_all(server, model, questions):
    try:
        calls = (scored(server, model, wire_for(model, *one), 300) for one in questions)
        return await asyncio.gather(*calls)
    finally:
        await server.close()


def at_url(url, dialect, questions):
    model = Model(provider="openai", dialect=dialect, id="toy", base_url=url)
    return asyncio.run(_score_all(RemoteServer(model, url, None, False), model, questions))


def on_toy(dialect, context, *options, answer=None, pages=None):
    with Scripted(answer or script(), pages) as server:
        return at_url(f"{server.url}/v1", dialect, [(context, options)])[0]


@both_dialects
def test_each_option_gets_the_sum_over_its_own_tokens_in_the_order_given(dialect):
    draw = random.Random(0)
    options = [" x" + "".join(draw.choices("cdé", k=draw.randrange(4))) for _ in range(14)]
    got = on_toy(dialect, "Q?", *options)
    assert got.logprobs == pytest.approx([logprob_of(tokens_of(f"Q?{o}"), 2) for o in options])
    assert (got.status, got.served_model) == ("ok", "toy")
    assert got.usage.input_tokens == 2 + sum(map(len, options))


@both_dialects
@pytest.mark.parametrize(
    ("context", "options", "given"),
    [("Q:", (" x", "y"), 1), ("xa", ("b", "c"), 1), ("Q\n", (" x", " y"), 1)],
)
def test_a_token_that_spans_the_boundary_is_scored_in_every_option(
    dialect, context, options, given
):
    expected = [logprob_of(tokens_of(context + option), given) for option in options]
    assert on_toy(dialect, context, *options).logprobs == pytest.approx(expected)


@both_dialects
@pytest.mark.parametrize("context", ["Q?", "<s>Q?", ""])
def test_the_start_token_stands_once_and_the_end_token_is_not_scored(dialect, context):
    given = [START, *tokens_of(context.removeprefix("<s>"))]
    got = on_toy(dialect, context, " x", answer=script([START], [END]))
    assert got.logprobs == pytest.approx([logprob_of(given + tokens_of(" x"), len(given))])


def test_an_empty_context_is_the_models_own_start_token_or_else_fails_alone():
    got = on_toy("llama.cpp", "", "xy", pages={"/props": {"bos_token": "<s>"}})
    assert got.logprobs == pytest.approx([logprob_of(tokens_of("<s>xy"), 1)])
    fault = on_toy("vllm", "", "xy")
    assert (fault.then, "no start token" in fault.reason) == ("give_up", True)


@both_dialects
def test_a_text_that_is_too_long_fails_alone(dialect):
    fault = on_toy(dialect, "x" * WINDOW, " y")
    assert (fault.then, "context window" in fault.reason) == ("give_up", True)


def changed(asked=None, answered=lambda reply: None):
    def answer(call):
        if call.path == "/tokenize":
            return script()(call)
        call.body |= asked or {}
        answered(reply := script()(call))
        return reply

    return answer


def test_a_text_that_the_server_cut_is_not_scored():
    cutting = changed(answered=lambda reply: reply["usage"].update(prompt_tokens=3))
    fault = on_toy("llama.cpp", "x" * 9, " y", answer=cutting)
    assert (fault.then, "cut the text" in fault.reason) == ("give_up", True)


def with_logprobs(logprobs):
    return changed(answered=lambda reply: reply["choices"][0].update(logprobs=logprobs))


def after_the_bias(reply):
    reply["choices"][0]["logprobs"]["content"][0]["logprob"] = 0.0


def a_long_text_of_its_own(reply):
    reply["choices"][0]["logprobs"]["token_logprobs"] = [-0.1] * 16


def a_gap(reply):
    reply["choices"][0]["logprobs"]["token_logprobs"][-1] = None


@pytest.mark.parametrize(
    ("dialect", "answer", "sign"),
    [
        ("llama.cpp", changed({"logit_bias": None}), "ignores logit_bias"),
        ("llama.cpp", with_logprobs(None), "ignores logit_bias or logprobs"),
        ("llama.cpp", changed(answered=after_the_bias), "after logit_bias"),
        ("llama.cpp", changed({"logprobs": 0}), "no log-probability for one"),
        ("llama.cpp", lambda call: {"tokens": []}, "/tokenize"),
        ("vllm", lambda call: {"tokens": "a"}, "/tokenize"),
        ("vllm", with_logprobs(None), "does not echo"),
        ("vllm", changed(answered=a_long_text_of_its_own), "does not echo"),
        ("vllm", changed(answered=a_gap), "no log-probability"),
    ],
)
def test_a_server_that_ignores_the_request_stops_the_run(dialect, answer, sign):
    fault = on_toy(dialect, "Q?", " é", answer=answer)
    assert fault.then == "stop"
    assert sign in fault.reason


def test_a_shared_start_is_asked_once_and_a_slot_serves_one_sample_at_a_time():
    questions = [(f"{n}?", ["xxxxxxc", "y", "xxxxxxd"]) for n in range(4)]
    with Scripted(script(), {"/props": {"total_slots": 2}}) as server:
        at_url(f"{server.url}/v1", "llama.cpp", questions)
    steps = [call.body for call in server.calls if "id_slot" in call.body]
    assert len(steps) <= 4 * (6 + 2 + 1)
    for slot in (0, 1):
        samples = [body["prompt"][0] for body in steps if body["id_slot"] == slot]
        assert samples
        assert samples == sorted(samples, key=samples.index)


def test_a_study_on_vllm_keeps_each_number_and_one_that_ignores_it_stops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"prompt": f"Q{n}?", "options": ["x", "yz"], "reference": "A"} for n in range(12)]

    def run(server):
        model = {"provider": "openai", "dialect": "vllm", "id": "m", "base_url": f"{server.url}/v1"}
        study = {"samples": {"path": rows, "choices": "options"}, "judge": "label", "model": model}
        evenhand.run(
            study | {"name": "toy", "arms": {"a": {}}, "strategy": {"name": "likelihood"}}, "out"
        )

    with Scripted(with_logprobs(None)) as server, pytest.raises(Outage, match="does not echo"):
        run(server)
    assert sum("echo" in call.body for call in server.calls) <= 3
    with Scripted(script()) as server:
        run(server)
    [results] = tmp_path.glob("out/**/arms/a/results.jsonl")
    expected = [logprob_of(tokens_of(f"Q0? {one}"), 3) for one in ("x", "yz")]
    assert json.loads(results.read_bytes().splitlines()[0])["logprobs"] == pytest.approx(expected)


def test_only_servers_that_can_score_a_text_are_taken():
    assert why_not(Model(provider="embedded", id="m")) is None
    assert why_not(Model(provider="openai", dialect="vllm", id="m")) is None
    assert "ollama gives no" in why_not(Model(provider="ollama", id="m"))
    assert "dialect: llama.cpp" in why_not(Model(provider="openai", dialect="openai", id="m"))


def on_real_model(engine, questions, folder):
    if engine == "llama-server":
        with llama_server(folder) as url:
            return at_url(url, "llama.cpp", questions)
    model = Model(**read_yaml(ROOT / "conf/model/smollm2.yaml"))
    return asyncio.run(_score_all(EmbeddedServer(model, ROOT, Engine()), model, questions))


both_engines = pytest.mark.parametrize("engine", ["embedded", "llama-server"])

KNOWN = [
    ("The capital of France is", {" Paris": -0.756, " a pickled herring": -27.475}),
    ("Snow in Japanese:", {" 雪": -12.913, " ☃": -11.096}),
    ("", {"Hello there": -18.644}),
]
"""From transformers in float32. The options hold unlikely tokens, and parts of characters."""


@pytest.mark.model
@both_engines
def test_the_real_model_gives_transformers_numbers(engine, tmp_path):
    got = on_real_model(engine, KNOWN, tmp_path)
    for reply, (_, options) in zip(got, KNOWN, strict=True):
        assert reply.logprobs == pytest.approx(list(options.values()), abs=0.1)


@pytest.mark.slow
@pytest.mark.model
@needs_data
@both_engines
def test_every_option_of_mmlu_pro_is_within_a_tenth_of_transformers(engine, tmp_path):
    rows = list(map(json.loads, (DATA / "mmlu-pro/likelihood.jsonl").read_bytes().splitlines()))
    questions = [(row["prompt"], [f" {one}" for one in row["options"]]) for row in rows]
    gaps = [
        math.fabs(ours - theirs)
        for row, reply in zip(rows, on_real_model(engine, questions, tmp_path), strict=True)
        for ours, theirs in zip(reply.logprobs, row["logprobs"], strict=True)
    ]
    print(f"{len(gaps)} options, and the widest gap is {max(gaps):.4f}")
    assert max(gaps) < 0.1
