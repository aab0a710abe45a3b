"""Runs `metric.stop_early`: the arms advance together through one order, from look to look."""

import heapq
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pandas as pd

from evenhand.analysis.conclude import RunData, conclude, samples_in
from evenhand.analysis.decision.stopping import why_decided
from evenhand.analysis.frames import arm_table
from evenhand.config.study import Study
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, read_lines, replacing, write_lines
from evenhand.core.join import joined
from evenhand.core.records.design import Design
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result
from evenhand.core.records.rows import Row, row_of
from evenhand.core.records.samples import ManifestRow, Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.history.tries import count_ahead
from evenhand.engine.jobs.judge import judging_for
from evenhand.engine.jobs.scoring import panel_of, scores_of

Call = Callable[[Mapping[str, Path], Collection[str]], None]
"""Writes each arm's results for some samples into that arm's folder."""


def advance(
    workspace: Workspace, study: Study, protocol: Protocol, folders: Mapping[str, Path], call: Call
) -> int:
    """Fill the arms' folders as far as the first look that decides, and return how far that is."""
    order, looks = read_json(workspace.order, list[str]), protocol.metric.looks or ()
    rows: dict[str, list[Row]] = {arm: [] for arm in folders}
    parts: list[Workspace] = []
    counted = count_ahead(workspace, protocol)._asdict()
    for start, end in pairwise((0, *looks)):
        parts.append(part := _part(workspace, end))
        call({arm: part.arm(arm) for arm in folders}, set(order[start:end]))
        if end == len(order):
            break
        _judge(part, study, rows, end - start)
        tables = {arm: arm_table(own) for arm, own in rows.items()}
        samples = _samples(workspace, protocol, set(order[:end]))
        reason = why_decided(conclude(RunData(protocol, samples, tables, **counted)))
        context().tell(f"Look at {end:,} of {len(order):,} samples: {reason or 'not decided yet.'}")
        if reason:
            break
    _merge(workspace, parts, folders)
    return end


def called(workspace: Workspace, protocol: Protocol) -> set[str] | None:
    """Return the samples as far as the look at which a study stopped.

    None where it did not stop.
    """
    if not protocol.metric.looks:
        return None
    reached = {
        sum(bool(row.results) for row in joined(workspace, arm.name)) for arm in protocol.arms
    }
    if len(reached) > 1 or not reached <= set(protocol.metric.looks):
        raise InputError(
            "Under metric.stop_early the arms must stop at the same look, and their results do "
            "not. Run `evenhand run`, which takes them together."
        )
    n = reached.pop()
    return set(read_json(workspace.order, list[str])[:n]) if n < protocol.n_samples else None


def _part(workspace: Workspace, end: int) -> Workspace:
    """Holds the results between two looks."""
    part = replace(workspace, scratch=workspace.state / "filled" / f"look-{end}")
    part.out.mkdir(parents=True)
    part.frozen.symlink_to(workspace.frozen.resolve())
    return part


def _judge(part: Workspace, study: Study, rows: dict[str, list[Row]], samples: int) -> None:
    results = {arm: read_lines(part.results(arm), Result) for arm in rows}
    judging = judging_for(part, study, "score", samples * len(rows))
    for arm, score in scores_of(part, study, panel_of(part, study), judging):
        row = row_of(next(results[arm]), score)
        # No verdict reads the text, and all the rows stay in memory.
        row.output = row.thinking = row.params = row.reason = None
        rows[arm].append(row)


def _samples(workspace: Workspace, protocol: Protocol, ids: set[str]) -> pd.DataFrame:
    listed = read_lines(workspace.manifest, ManifestRow)
    rows = (
        (sample, row.expected_input, None)
        for row, sample in zip(listed, read_lines(workspace.samples, Sample), strict=True)
        if sample.sample_id in ids
    )
    return samples_in(Design.of(protocol), rows)


def _merge(workspace: Workspace, parts: list[Workspace], folders: Mapping[str, Path]) -> None:
    """Into manifest order, as any other results are."""
    samples = read_lines(workspace.samples, Sample)
    places = {sample.sample_id: place for place, sample in enumerate(samples)}
    for arm, folder in folders.items():
        if users := [part.user_calls(arm) for part in parts if part.user_calls(arm).exists()]:
            with replacing(folder / users[0].name) as file:
                file.writelines(path.read_bytes() for path in users)
        with replacing(folder / "calls.jsonl") as file:
            for part in parts:
                file.write(part.calls(arm).read_bytes())
                if (files := part.arm(arm) / "files").is_dir():
                    shutil.copytree(files, folder / "files", dirs_exist_ok=True)
        each = (read_lines(part.results(arm), Result) for part in parts)
        merged = heapq.merge(*each, key=lambda result: places[result.sample_id])
        write_lines(folder / "results.jsonl", merged)
    for part in parts:
        shutil.rmtree(part.out)
