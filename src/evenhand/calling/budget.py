"""What calls cost, and calls.budget_usd: one starts only if the most that it can cost fits."""

import asyncio

import msgspec

from evenhand.backends import backend_for
from evenhand.config.study import Arm
from evenhand.errors import BudgetReached, InputError
from evenhand.records.calls import Completion, Request

# Above what any provider is known to count for one image, and for a message's framing.
_IMAGE_TOKENS, _MESSAGE_TOKENS = 5000, 16


class Budget:
    def __init__(self, limit: float, spent: float) -> None:
        self._limit, self._spent = limit, spent
        self._held: list[float] = []
        self._settled = asyncio.Event()

    async def hold(self, most: float) -> None:
        while self._spent + sum(self._held) + most > self._limit:
            # Calls in flight mostly cost less than was held for them, which may make room.
            if not self._held:
                raise BudgetReached(
                    f"Stopped before passing calls.budget_usd (${self._limit:,g}): this study "
                    f"has paid ${self._spent:,.4f}, and the next call may cost ${most:,.4f}. "
                    "Raise calls.budget_usd and run again; finished calls are kept."
                )
            self._settled.clear()
            await self._settled.wait()
        self._held.append(most)

    def settle(self, most: float, cost: float) -> None:
        self._held.remove(most)
        self._spent += cost
        self._settled.set()


def check_can_be_budgeted(arm: Arm) -> None:
    if not backend_for(arm).paid:
        return
    price = arm.model.price
    if price is None and arm.model.access != "self_hosted":
        raise InputError(
            f"calls.budget_usd cannot be kept: {arm.name}'s model {arm.model.id} has no price. "
            "Give `price: {input_per_million: ..., output_per_million: ...}` in its model file."
        )
    if price and price.output_per_million and arm.decoding.max_tokens is None:
        raise InputError(
            f"calls.budget_usd cannot be kept: nothing limits what a call of {arm.name} costs. "
            "Set decoding.max_tokens."
        )


def cost_of(arm: Arm, request: Request, completion: Completion) -> float | None:
    """By the server's counts. Where it gave none, the most that it can have been."""
    if arm.model.price is None:
        return completion.cost_usd if arm.is_application else None
    usage = completion.usage
    return _priced(
        arm,
        _most_input(request) if usage.input_tokens is None else usage.input_tokens,
        (arm.decoding.max_tokens or 0) if usage.output_tokens is None else usage.output_tokens,
        len(completion.files),
    )


def most_cost(arm: Arm, request: Request) -> float | None:
    return _priced(arm, _most_input(request), arm.decoding.max_tokens or 0, _images(arm))


def planned_cost(arm: Arm, first: Request, calls: int, resends_replies: bool) -> float | None:
    """Of one row's calls: three bytes to an input token, and outputs that fill their budget."""
    reply = arm.decoding.max_tokens or 0
    resent = reply * sum(range(calls)) if resends_replies else 0
    prompts = calls * (_most_input(first) // 3)
    return _priced(arm, prompts + resent, calls * reply, calls * _images(arm))


def _images(arm: Arm) -> int:
    return int(arm.decoding.size is not None)


def _most_input(request: Request) -> int:
    """No token is shorter than a byte."""
    tools = len(msgspec.json.encode(request.tools)) if request.tools else 0
    return tools + sum(
        len(message.content.encode())
        + (len(msgspec.json.encode(message.tool_calls)) if message.tool_calls else 0)
        + len(message.files) * _IMAGE_TOKENS
        + _MESSAGE_TOKENS
        for message in request.messages
    )


def _priced(arm: Arm, input_tokens: int, output_tokens: int, images: int) -> float | None:
    if (price := arm.model.price) is None:
        return None
    tokens = input_tokens * price.input_per_million + output_tokens * price.output_per_million
    return tokens / 1e6 + images * price.per_image
