import asyncio
import json

import pytest

from evenhand.config.model import Model
from evenhand.models.backends.llama_engine import Engine
from evenhand.models.wire.base import WireRequest
from support.servers import small_gguf

# Long, since flash attention takes another path for many tokens than for few.
EXAMPLE = 3 * [
    {"role": "user", "content": "The bus to Leeds leaves the market at nine. Where does it go?"},
    {"role": "assistant", "content": "Leeds"},
]
QUESTIONS = [
    "The shop is shut on Friday and opens again on Monday. When does it open?",
    "The shop is shut on Friday and opens again at noon. What is shut?",
    "Name a river.",
]
CHATS = [
    [*before, {"role": "user", "content": question}]
    for question in QUESTIONS
    for before in ([], EXAMPLE)
]


async def log_probabilities(chats, threads):
    engine, model = Engine(threads), Model(provider="embedded", id="small")

    async def ask(messages):
        body = {"messages": messages, "temperature": 0, "max_tokens": 6, "logprobs": True}
        wire = WireRequest("/chat/completions", body)
        got = await engine.send(small_gguf(), model, wire, json.dumps(body).encode(), 300)
        tokens = json.loads(got.reply.body)["choices"][0]["logprobs"]["content"]
        return [(token["token"], token["logprob"]) for token in tokens]

    try:
        return await asyncio.gather(*map(ask, chats))
    finally:
        await engine.close()


@pytest.mark.model
def test_other_calls_and_the_number_of_threads_change_no_bit_of_a_reply():
    """Texts would differ only at a near tie, so this compares the numbers behind them."""
    forwards = asyncio.run(log_probabilities(CHATS, threads=2))
    backwards = asyncio.run(log_probabilities(CHATS[::-1], threads=1))
    assert all(forwards)
    assert forwards == backwards[::-1]
