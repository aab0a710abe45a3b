"""Finds the column that names an arm's replicates, and splits its table of results by it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

from evenhand.core.errors import InputError
from evenhand.data.results.choosing import SharedRows, cell
from evenhand.data.results.recording import Wanted, raw_rows
from evenhand.data.results.result_table import is_result_column, with_own_rows
from evenhand.data.tables import TableRow, as_text

_MOST = 100
_OF_A_RETRY = re.compile(r"attempt|retr(y|ie)|(^|[ _])(try|tries|date|time|ts|at)$|timestamp", re.I)
_OF_AN_OUTCOME = re.compile("correct|pass|success|reward|grade|verdict|reason|status|error", re.I)
_OF_A_SETUP = re.compile("model|seed|temperature|top.?[pk]|max.?tokens", re.I)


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


def telling_column(rows: Iterable[TableRow], read: Collection[str]) -> str | None:
    """Return a column, other than those `read`, that plainly tells a sample's rows apart.

    It has few values, and most samples have equally many rows for each. Rows that were only run
    again have no such column, or one that counts or dates the attempts.
    """
    cells: dict[str, dict[tuple[str, str], list[str]]] = {}
    sizes = Counter[tuple[str, str]]()
    for row in rows:
        sizes[key := (as_text(row.values.get("sample_id")), as_text(row.values.get("repeat")))] += 1
        for name, value in row.values.items():
            if name not in read and not isinstance(value, dict | list) and _may_tell(name):
                cells.setdefault(name, {}).setdefault(key, []).append(as_text(value))
    for name, of_samples in cells.items():
        own = [set(values) - {""} for values in of_samples.values()]
        n_values, n_told = len(set[str]().union(*own)), sum(len(one) > 1 for one in own)
        is_crossed = 2 * n_told > len(sizes) > 1 and n_values < 2 * max(map(len, own))
        # Two such columns, as of seeds and wordings, each tell only a part of the rows apart.
        n_even = sum(len(set(Counter(one).values())) == 1 for one in of_samples.values())
        if is_crossed and 2 * n_even > len(sizes):
            return name
    return None


@cache
def _may_tell(name: str) -> bool:
    is_outcome = is_result_column(name) and not _OF_A_SETUP.search(name)
    return not (is_outcome or _OF_AN_OUTCOME.search(name) or _OF_A_RETRY.search(name))


def _in_order(value: str) -> tuple[list[str], str]:
    """Return a key that sorts seed-2 before seed-10."""
    return [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", value)
    ], value
