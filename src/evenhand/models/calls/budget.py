"""Prices calls and keeps `calls.budget_usd`: a call starts only if its highest cost fits."""

import asyncio
import math

import msgspec

from evenhand.config.model import Price
from evenhand.config.study import Arm
from evenhand.core.errors import BudgetReached, InputError
from evenhand.core.records.calls import Completion, Request, Usage
from evenhand.models.backends import backend_for
from evenhand.models.wire.generations import thinks_past_its_limit

# Above what any provider is known to count for one image, and for a message's framing.
_IMAGE_TOKENS, _MESSAGE_TOKENS = 5000, 16
# Fewer than any provider is known to make of one output token.
_PIXELS_PER_TOKEN = 128
# Set aside for thinking that decoding.max_tokens does not limit. It is xAI's own default limit.
_UNLIMITED_THINKING = 128_000
# An application says what a call cost only afterwards. All of that is then an overrun.
_NOT_YET_KNOWN = 1e-12


class Budget:
    def __init__(self, limit: float, spent: float) -> None:
        self._limit, self._spent = limit, spent
        self._held: list[float] = []
        self._overrun = 0.0
        """The most that a call has cost above its hold, as on a server that passes the limit."""
        self._settled = asyncio.Event()

    async def hold(self, most: float) -> None:
        """Reserve the most that a call can cost, and wait or stop where that does not fit."""
        while self._spent + sum(self._held) + most + self._margin() > self._limit:
            # Calls in flight mostly cost less than was held for them, which may make room.
            if not self._held:
                raise BudgetReached(
                    f"Stopped before passing calls.budget_usd (${self._limit:,g}): this study "
                    f"has paid ${self._spent:,.4f}, and the next call may cost "
                    f"${most + self._overrun:,.4f}. "
                    "Raise calls.budget_usd and run again; finished calls are kept."
                )
            self._settled.clear()
            await self._settled.wait()
        self._held.append(most)

    def settle(self, most: float, cost: float) -> None:
        """Replace a reservation by what the call really cost."""
        self._held.remove(most)
        self._spent += cost
        self._overrun = max(self._overrun, cost - most)
        self._settled.set()

    def _margin(self) -> float:
        return self._overrun * (len(self._held) + 1)


def check_can_be_budgeted(arm: Arm) -> None:
    """Refuse an arm whose calls have no price or no limit, so that no budget could hold."""
    if not backend_for(arm).paid:
        return
    price = arm.model.price
    if price is None and arm.model.access != "self_hosted":
        raise InputError(
            f"calls.budget_usd cannot be kept: {arm.name}'s model {arm.model.id} has no price. "
            "Give `price: {input_per_million: ..., output_per_million: ...}` in its model file."
        )
    if price and price.output_per_million and arm.model.writes_text and not arm.decoding.max_tokens:
        raise InputError(
            f"calls.budget_usd cannot be kept: nothing limits what a call of {arm.name} costs. "
            "Set decoding.max_tokens."
        )


def cost_of(arm: Arm, request: Request, completion: Completion) -> float | None:
    """Price a call by the server's counts, or where it gave none, at the most it can have been."""
    if (price := arm.model.price) is None:
        return completion.cost_usd if arm.is_application else None
    usage, images = completion.usage, len(completion.files)
    if usage.input_tokens is None:
        given = _most_input_cost(price, request)
    else:
        given = _input_cost(price, usage.input_tokens, usage)
    if usage.output_tokens is None:
        return given + _most_output_cost(arm, price, images)
    return given + _output_cost(price, usage.output_tokens, usage, images)


def most_cost(arm: Arm, request: Request) -> float | None:
    """Return the most that a call can cost."""
    if (price := arm.model.price) is None:
        return _NOT_YET_KNOWN if arm.is_application else None
    unlimited = arm.decoding.think is not False and thinks_past_its_limit(arm.model.id)
    thinking = unlimited * _UNLIMITED_THINKING * price.output_per_million / 1e6
    return _most_input_cost(price, request) + _most_output_cost(arm, price, _images(arm)) + thinking


def planned_cost(
    arm: Arm, first: Request, calls: int, resends_replies: bool, added: int = 0
) -> float | None:
    """Estimate the cost of one row's calls: three bytes to an input token, and full outputs.

    `added` is how many tokens the other side of a conversation adds before each later call.
    """
    if (price := arm.model.price) is None:
        return None
    resent = ((arm.decoding.max_tokens or 0) * resends_replies + added) * sum(range(calls))
    given = calls * (_most_input(first) // 3) + resent
    pictured = Usage(image_input_tokens=calls * (_pictured(first) // 3))
    return _input_cost(price, given, pictured) + calls * _most_output_cost(arm, price, _images(arm))


def _images(arm: Arm) -> int:
    return int(arm.decoding.size is not None or not arm.model.writes_text)


def _pictured(request: Request) -> int:
    return _IMAGE_TOKENS * sum(len(message.files) for message in request.messages)


def _most_input(request: Request) -> int:
    """No token is shorter than a byte."""
    messages = request.messages
    # A turn that goes back untouched may hold thinking, which is then input.
    parts = (part for one in messages for part in (one.tool_calls, one.native))
    data = [request.tools, request.continuations, *parts]
    return (
        sum(len(msgspec.json.encode(part)) for part in data if part)
        + sum(len(message.content.encode()) + _MESSAGE_TOKENS for message in messages)
        + _pictured(request)
    )


def _most_input_cost(price: Price, request: Request) -> float:
    tokens = _most_input(request)
    shares = (
        Usage(),
        Usage(cache_write_tokens=tokens),
        Usage(image_input_tokens=_pictured(request)),
    )
    return max(_input_cost(price, tokens, usage) for usage in shares)


def _input_cost(price: Price, tokens: int, usage: Usage) -> float:
    cost = 0.0
    for share, rate in (
        (usage.cached_tokens, price.cached_input_per_million),
        (usage.cache_write_tokens, price.cache_write_per_million),
        (usage.image_input_tokens, price.image_input_per_million),
    ):
        if share and rate is not None:
            share = min(share, tokens)
            cost, tokens = cost + share * rate, tokens - share
    return (cost + tokens * price.input_per_million) / 1e6


def _output_cost(price: Price, tokens: int, usage: Usage, images: int) -> float:
    """An image is counted once: by its tokens where they have a price, or else as one image."""
    # Where the server does not tell them apart, what is not thinking is the image.
    rest = max(0, tokens - (usage.thinking_tokens or 0)) if images else 0
    drawn = min(tokens, usage.image_output_tokens or rest)
    words = (tokens - drawn) * price.output_per_million / 1e6
    if price.per_image and (price.image_output_per_million is None or not drawn):
        return words + images * price.per_image
    return words + drawn * _image_rate(price)


def _most_output_cost(arm: Arm, price: Price, images: int) -> float:
    words = (arm.decoding.max_tokens or 0) * price.output_per_million / 1e6
    if not images:
        return words
    pixels = math.prod(map(int, (arm.decoding.size or "2048x2048").split("x")))
    return words + images * (price.per_image or pixels / _PIXELS_PER_TOKEN * _image_rate(price))


def _image_rate(price: Price) -> float:
    rate = price.image_output_per_million
    return (price.output_per_million if rate is None else rate) / 1e6
