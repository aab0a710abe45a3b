"""An arm's prompts, results and scores, read in step. All are in manifest order."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from evenhand.errors import InputError
from evenhand.records.files import read_lines
from evenhand.records.results import Result, Score
from evenhand.records.samples import Prompt
from evenhand.records.workspace import Workspace


def judged(workspace: Workspace, arm: str) -> Iterator[tuple[Prompt, Result, Score]]:
    prompts = read_lines(workspace.prompts(arm), Prompt)
    results = read_lines(workspace.results(arm), Result)
    prompt = None
    for result, score in zip_longest(results, read_lines(workspace.scores(arm), Score)):
        if not result or not score or _key(result) != _key(score):
            raise out_of_step(workspace.scores(arm), workspace.results(arm))
        while prompt is None or prompt.sample_id != result.sample_id:
            if (prompt := next(prompts, None)) is None:
                raise out_of_step(workspace.results(arm), workspace.prompts(arm))
        yield prompt, result, score


def out_of_step(path: Path, other: Path) -> InputError:
    return InputError(f"{path} does not match {other} row by row. Run `evenhand run` again.")


def _key(row: Result | Score) -> tuple[str, int]:
    return row.sample_id, row.repeat
