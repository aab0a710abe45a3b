"""Asking before money is spent."""

import sys
from collections.abc import Sequence

from evenhand.analysis.phrases import dollars
from evenhand.errors import InputError
from evenhand.jobs.frozen import FrozenArm
from evenhand.jobs.unpaid import unpaid
from evenhand.terminal import say


def confirm_cost(arms: Sequence[FrozenArm], yes: bool) -> None:
    priced = [unpaid(arm) for arm in arms if arm.job.arm.model.price]
    if not (usd := sum(one.usd or 0 for one in priced)):
        return
    say(f"Still to pay: {sum(one.calls for one in priced):,} calls, up to about {dollars(usd)}.")
    if yes:
        return
    try:
        answer = input("Go on? [y/N] ") if sys.stdin else ""
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Stopped after smoke. To pay without being asked, add --yes.")
