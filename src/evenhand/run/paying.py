"""Asking before money is spent."""

import sys

from evenhand.analysis.phrases import dollars
from evenhand.errors import InputError
from evenhand.jobs.unpaid import Unpaid
from evenhand.terminal import say


def confirm_cost(owed: Unpaid, yes: bool) -> None:
    if not owed.usd:
        return
    say(f"Still to pay: {owed.calls:,} calls, up to about {dollars(owed.usd)}.")
    if yes:
        return
    try:
        answer = input("Go on? [y/N] ") if sys.stdin else ""
    except (EOFError, KeyboardInterrupt):
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Stopped after smoke. To pay without being asked, add --yes.")
