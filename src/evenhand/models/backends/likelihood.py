"""Asks a server for the log-likelihood of each of several continuations of one text."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import getitem
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from evenhand.config.model import Model
from evenhand.core.records.calls import Completion, Usage
from evenhand.models.backends.servers import Delivery, Server
from evenhand.models.wire.base import Fault, Json, WireRequest
from evenhand.models.wire.dialects import name_of
from evenhand.models.wire.faults import opened
from evenhand.models.wire.untrusted import at, count, decode, objects, text

Tokens = tuple[int, ...]

_BIAS = 1000
_LISTED = (16, 256, 4096, 10**7)
"""How many of the likeliest tokens llama.cpp is asked to list. A long list takes long."""
_LEAST = math.log(2**-149)
"""llama.cpp holds a probability in 32 bits, and gives no logarithm for a smaller one."""


def why_not(model: Model) -> str | None:
    """Return why a model cannot score a continuation, with the remedy, or None where it can."""
    if model.provider in ("embedded", "openai") and name_of(model) in _SCORERS:
        return None
    what = f"the dialect {model.dialect}" if model.provider == "openai" else model.provider
    return (
        f"{what} gives no likelihood for a text that the model did not write. Use provider: "
        "embedded, or provider: openai with dialect: llama.cpp or vllm."
    )


def wire_for(model: Model, context: str, continuations: Sequence[str]) -> WireRequest:
    """Describe one call, for its hash and its key in the journal. `scored` makes it."""
    body = {"model": model.id, "prompt": context, "continuations": list(continuations)}
    return WireRequest("/completions", body)


async def scored(
    server: Server, model: Model, wire: WireRequest, timeout_s: float
) -> Completion | Fault:
    """Make the call that `wire_for` describes. Each of its many exchanges has `timeout_s`."""
    assert wire.body is not None
    scorer = _SCORERS[name_of(model)](server, model, timeout_s)
    try:
        return await scorer.score(wire.body["prompt"], wire.body["continuations"])
    except _Failed as failed:
        return failed.fault


def shared_length(texts: Sequence[Tokens]) -> int:
    """Return how many tokens all these texts start with."""
    return sum(1 for _ in takewhile(lambda one: len(set(one)) == 1, zip(*texts, strict=False)))


class _Failed(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


@dataclass
class _Known:
    """What is found out once for each server."""

    start: Tokens | None = None
    """What its tokenizer puts before a text. None until the server has been checked."""
    letter: int = 0
    """A token that is a whole character."""
    opening: str = ""
    """The text of its start token, or else of its end token."""
    free_slots: asyncio.Queue[int] = field(default_factory=asyncio.Queue)
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)


_KNOWN: WeakKeyDictionary[Server, _Known] = WeakKeyDictionary()


class _Scorer:
    """Makes one call. It sends tokens, so that no chat template and no second start is added."""

    def __init__(self, server: Server, model: Model, timeout_s: float) -> None:
        self._server, self._model, self._timeout_s = server, model, timeout_s
        self._known = _KNOWN.setdefault(server, _Known())
        self._last: Delivery | None = None
        self._served: str | None = None
        self._seconds = 0.0

    async def score(self, context: str, continuations: Sequence[str]) -> Completion:
        async with self._known.checking:
            if self._known.start is None:
                await self._check_server()
        texts, given = await self._encoded(context, continuations)
        logprobs = await self._logprobs(texts, given)
        assert self._last is not None
        return Completion(
            status="ok",
            logprobs=tuple(logprobs),
            served_model=self._served,
            usage=Usage(given + sum(len(one) - given for one in texts), 0),
            identity=self._last.identity,
            worker=self._last.worker,
            hardware=self._last.hardware,
            latency_s=self._seconds,
        )

    async def _encoded(
        self, context: str, continuations: Sequence[str]
    ) -> tuple[list[Tokens], int]:
        """Each whole text's tokens, and how many of them are given and not scored.

        A token can span the end of the context. It is then scored, and in every continuation, so
        that all have the same start. Spaces that end the context are scored too, as is usual.
        """
        wholes = (context + continuation for continuation in continuations)
        alone, *texts = [await self._tokens(one) for one in (context.rstrip(), *wholes)]
        given, start = shared_length([alone, *texts]), self._known.start or ()
        if given and alone[: len(start)] == start:
            return texts, given
        if not start and self._known.opening:
            start = await self._tokens(self._known.opening)
        if not start:
            reason = "the prompt is too short, and the model has no start token to stand for it"
            raise _Failed(Fault("give_up", f"{reason}. Put some text before what is scored"))
        return [start + one for one in texts], len(start) + given

    async def _check_server(self) -> None:
        plain, marked = await self._tokens("a"), await self._tokens("a", special=True)
        if not plain or plain[0] not in marked:
            raise self._ignored("its /tokenize gives no tokens for a text")
        self._known.letter = plain[-1]
        await self._prepare()
        # Some tokenizers also add an end token, which is no part of a continuation.
        self._known.start = marked[: marked.index(plain[0])]

    async def _tokens(self, words: str, special: bool = False) -> Tokens:
        reply = await self._ask("/../tokenize", self._to_tokenize(words, special))
        tokens = reply.get("tokens")
        if not isinstance(tokens, list) or any(type(one) is not int for one in tokens):
            raise self._ignored("its /tokenize gives no tokens for a text")
        return tuple(tokens)

    async def _ask(self, path: str, body: Json) -> Json:
        reply = opened(self._model, (await self._send(path, body)).reply)
        if isinstance(reply, Fault):
            raise _Failed(reply)
        if not isinstance(reply, dict):  # It could not read what was written as a reply.
            return {}
        self._served = text(reply, "model") or self._served
        return reply

    async def _send(self, path: str, body: Json | None) -> Delivery:
        began, data = time.monotonic(), None if body is None else msgspec.json.encode(body)
        # With no body it is a GET.
        got = await self._server.send(WireRequest(path, body), data, self._timeout_s)
        if isinstance(got, Fault):
            raise _Failed(got)
        self._last = got
        self._seconds += got.latency_s or time.monotonic() - began
        return got

    def _ignored(self, sign: str) -> _Failed:
        remedy = "Check that model.dialect names this server, and that it is up to date"
        return _Failed(Fault("stop", f"it does not score a given text: {sign}. {remedy}"))

    def _to_tokenize(self, words: str, special: bool) -> Json:
        raise NotImplementedError

    async def _prepare(self) -> None:
        """Find out what else is needed of the server, and stop if it cannot score."""

    async def _logprobs(self, texts: Sequence[Tokens], given: int) -> list[float]:
        """Add up the log-probabilities of each text's tokens, less the first `given`."""
        raise NotImplementedError


class _Vllm(_Scorer):
    """vLLM echoes a prompt with the log-probability of each token."""

    def _to_tokenize(self, words: str, special: bool) -> Json:
        return {"model": self._model.id, "prompt": words, "add_special_tokens": special}

    async def _logprobs(self, texts: Sequence[Tokens], given: int) -> list[float]:
        return [math.fsum((await self._echoed(one))[given:]) for one in texts]

    async def _echoed(self, tokens: Tokens) -> list[float]:
        body = {"model": self._model.id, "prompt": tokens, "add_special_tokens": False}
        body |= {"echo": True, "logprobs": 1, "max_tokens": 0, "temperature": 0}
        found = at(await self._ask("/completions", body), "choices", 0, "logprobs")
        found = at(found, "token_logprobs")
        # Nothing predicts a prompt's first token, which tells an echo from a text that was written.
        if not isinstance(found, list) or found[:1] != [None] or len(found) < len(tokens):
            raise self._ignored("it does not echo the prompt's log-probabilities")
        if not all(map(_is_logprob, found := found[1 : len(tokens)])):
            raise self._ignored("some of the prompt's tokens come back with no log-probability")
        return [0.0, *found]


class _LlamaCpp(_Scorer):
    """llama.cpp has no echo, so it is made to write the text, one token to a request.

    It keeps the tokens of the last request, so each request costs one step of the model.
    """

    _slot: int | None = None

    def _to_tokenize(self, words: str, special: bool) -> Json:
        return {"model": self._model.id, "content": words, "add_special": special}

    async def _prepare(self) -> None:
        known, found = self._known, []
        for token in (known.letter, *(await self._tokens("7"))[-1:]):
            written, _ = await self._step((known.letter,), token, _LISTED[0])
            if at(written, "id") != token or not _is_logprob(at(written, "logprob")):
                raise self._ignored("it ignores logit_bias or logprobs")
            found.append(math.exp(written["logprob"]))
        if sum(found) > 1.01:
            raise self._ignored("its log-probabilities are from after logit_bias")
        props = decode((await self._send("/../props", None)).reply.body)
        known.opening = text(props, "bos_token") or text(props, "eos_token")
        # The embedded engine has one slot, and on a cluster each worker has its own.
        each = [0] * self._server.slots if self._server.slots else None
        for slot in each or range(min(count(props, "total_slots") or 1, 1024)):
            known.free_slots.put_nowait(slot)

    async def _logprobs(self, texts: Sequence[Tokens], given: int) -> list[float]:
        # Another call between two of these requests would push their tokens out of the slot.
        self._slot = await self._known.free_slots.get()
        try:
            sums, last, steps = {}, texts[0][:given], list[dict[int, float]]()
            # In this order, texts that start alike follow each other, and share those steps.
            for one in sorted(set(texts)):
                del steps[shared_length([last, one]) - given + 1 :]
                steps += ({} for _ in one[given + len(steps) :])
                for end, after in zip(range(given, len(one)), steps, strict=False):
                    if one[end] not in after:
                        after.update(await self._next(one[:end], one[end]))
                sums[one] = math.fsum(map(getitem, steps, one[given:]))
                last = one
            return [sums[one] for one in texts]
        finally:
            self._known.free_slots.put_nowait(self._slot)

    async def _next(self, before: Tokens, token: int) -> dict[int, float]:
        """The log-probabilities of this token and of the likeliest ones, after `before`."""
        written, listed = await self._step(before, token, _LISTED[0])
        logprob = at(written, "logprob")
        if at(written, "id") == token and _is_logprob(logprob) and logprob > _LEAST:
            return listed | {token: logprob}
        # Of a token that holds part of a character, the server says nothing unless it is listed.
        for most in _LISTED:
            _, listed = await self._step(before, self._known.letter, most)
            if token in listed:
                return {token: listed[token]}
        raise self._ignored("it gives no log-probability for one of the text's tokens")

    async def _step(self, before: Tokens, token: int, most: int) -> tuple[Any, dict[int, float]]:
        """Have the server write one token. Return what it says of it, and of the likeliest."""
        body = {"model": self._model.id, "prompt": before, "max_tokens": 1, "temperature": 0}
        body |= {"logit_bias": [[token, _BIAS]], "logprobs": most, "post_sampling_probs": False}
        body |= {"cache_prompt": True} | ({} if self._slot is None else {"id_slot": self._slot})
        reply = await self._ask("/completions", body)
        if (count(reply, "usage", "prompt_tokens") or len(before)) < len(before):
            reason = "the server cut the text to fit its context window"
            raise _Failed(Fault("give_up", f"{reason}. Shorten it, or widen the window"))
        written = at(reply, "choices", 0, "logprobs", "content", 0)
        return written, {
            one["id"]: max(one["logprob"], _LEAST)
            for one in objects(written, "top_logprobs")
            if type(one.get("id")) is int and _is_logprob(one.get("logprob"))
        }


def _is_logprob(value: Any) -> bool:
    return type(value) in (int, float) and value <= 1e-6


_SCORERS: dict[str, type[_Scorer]] = {"llama.cpp": _LlamaCpp, "vllm": _Vllm}
