"""Splits an arm's table of results by the column that names its replicates."""

import re
from dataclasses import replace

from evenhand.core.errors import InputError
from evenhand.data.results.choosing import SharedRows, cell
from evenhand.data.results.recording import Wanted, raw_rows
from evenhand.data.results.result_table import with_own_rows

_MOST = 100


def by_replicate(wanted: Wanted, column: str, flag: str) -> dict[str, Wanted]:
    """Say how to read each replicate of an arm, by its value in the column, in a fixed order.

    It is empty where the column is absent or blank. `flag` is what named the column, for errors.
    """
    wanted = with_own_rows(replace(wanted, shelf=wanted.shelf or SharedRows()))
    firsts: dict[str, str] = {}
    for row in raw_rows(wanted):
        firsts.setdefault(cell(row.values, column), row.where)
        if len(firsts) > _MOST:
            raise InputError(
                f'{flag}: {wanted.arm} has over {_MOST} values of "{column}". Name the column of '
                "its seeds or wordings. Draws of one model are numbered in the column `repeat`."
            )
    if "" in firsts and len(firsts) > 1:
        raise InputError(f'{firsts[""]}: "{column}" is blank, and {flag} goes by it. Fill it in.')
    return {
        value: replace(
            wanted, where={**wanted.where, column: value}, without=column, sharing=(wanted.arm,)
        )
        for value in sorted(filter(None, firsts), key=_in_order)
    }


def _in_order(value: str) -> tuple[list[str], str]:
    """So that seed-2 comes before seed-10."""
    return [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", value)
    ], value
