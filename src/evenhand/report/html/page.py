"""Lays a report's sections and plots out as one page, and gives its script the samples."""

import re
from base64 import b64encode
from collections.abc import Mapping
from os.path import commonprefix
from pathlib import Path
from typing import Any

from msgspec import Raw

from evenhand.analysis.conclude import RunData
from evenhand.analysis.decision.beside import interactions
from evenhand.analysis.decision.requirements import corrected_view, leading, qualifying
from evenhand.analysis.describe import NO_LABEL
from evenhand.analysis.per_sample import per_sample
from evenhand.analysis.phrases import count, units_of
from evenhand.core.errors import InputError, Unfair
from evenhand.core.files import replacing
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import Labels, has_pairwise_judge
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.store import File, Store
from evenhand.data.samples.images import thumbnail
from evenhand.report.html.page_data import inert_json
from evenhand.report.html.plots import foremost, plots
from evenhand.report.html.selection import Held, Selection
from evenhand.report.html.templates import render
from evenhand.report.sections import grid, history, measures
from evenhand.report.sections.blocks import clipped, short
from evenhand.report.sections.outline import opening, sections
from evenhand.report.sections.readings import anything_failed, failure_rule

MOST_TITLE_CHARS = 70
"""A study with no question and a longer name, such as that of many arms, is titled by its arms."""
LEAST_SHARED_CHARS = 20
THUMBNAIL_SIDE = 320
MOST_UNFOLDED = 2
"""Of warnings. A finding that another reading changes the verdict is never folded."""
OTHER_READINGS = (
    "policy_flips_verdict",
    "format_decides_verdict",
    "length_decides_verdict",
    "judge_biased",
)

_DATA = "<!-- data -->"
_SCRIPTS = ("samples.js", "texts.js", "cards.js", "saving.js", "outputs.js", "moving.js")


def write_page(
    report: Report, run: RunData, selection: Selection, files: Mapping[str, str], path: Path
) -> None:
    """Write report.html. `files` holds the name and text of each that can be saved from it."""
    decision, *conclusion = opening(report)
    arms, interacting = foremost(report), interactions(report)
    # The first screen lays out the findings itself, and the glance as far as it has room.
    above = {"Findings", *(["At a glance"] if len(arms) == len(report.arms) else [])}
    page = render(
        "page.html.j2",
        _SCRIPTS,
        report=report,
        title=_title(report),
        decision=_lead_and_rest(report, decision),
        conclusion=conclusion,
        shared=_shared(report),
        badges=list(history.badges(report)),
        **_findings(report),
        grid_cells=list(grid.two_way(report)),
        interacting=interacting,
        interval=units_of(report).wide,
        files=list(files),
        tabled=_tabled(report),
        files_count=f" They count failures. {failure_rule(report)}"
        if _files_count_apart(report)
        else "",
        linked=not report.sealed,
        glance=list(measures.glance(report, arms)),
        sections=[section for section in sections(report) if section.title not in above],
        plots=plots(report),
        n_shown=len(selection),
    )
    # The data is nearly all of the page, and is bytes already, so it goes around the template.
    before, after = page.encode().split(_DATA.encode())
    with replacing(path) as file:
        file.writelines((before, page_data(report, run, selection, files), after))


def _tabled(report: Report) -> str:
    """Return the title of the section that shows the figures of table.csv."""
    if report.tasks:
        return "Tasks"
    return "Corrected by labels" if corrected_view(report) else "Scores"


def _files_count_apart(report: Report) -> bool:
    """Return whether table.csv has other scores than the page shows first, as one arm's can."""
    shown, saved = (
        [one.score for one in view.arms.values()] for view in (leading(report), qualifying(report))
    )
    return shown != saved


def _title(report: Report) -> str:
    name, (baseline, *others) = report.protocol.name, report.arms
    if len(name) > MOST_TITLE_CHARS and others:
        which = short(others[0], 100) if len(others) == 1 else count(len(others), "arm")
        name = f"{which} against {short(baseline, 100)}"
    return short(report.protocol.question or name, 400)


def _shared(report: Report) -> str:
    """Return the words with which all the arms' long names start, which the page folds away."""
    start = commonprefix([short(name)[:-1] for name in report.arms])  # noqa: RUF071 (no paths)
    words = re.sub(r"[^-_/,+ ]*$", "", start)
    return words if len(words) >= LEAST_SHARED_CHARS and len(report.arms) > 1 else ""


def _lead_and_rest(report: Report, decision: str) -> tuple[str, str]:
    """Split off the words that name the choice, such as `Choose small:`, to set them large."""
    chosen = report.decision.choose if report.decision else None
    named = rf"\w+ (?:[\w ]{{,20}} )?{re.escape(short(chosen))}[:.]|" if chosen else ""
    found = re.match(rf"(?:{named}[^:.]{{,60}}:)(?= |$)", decision)
    return (found[0], decision[found.end() :]) if found else ("", decision)


def _findings(report: Report) -> dict[str, list[list[Finding]]]:
    """Sort the findings into those that stand open and two folds. One flaw in many arms is one."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in report.findings:
        groups.setdefault((finding.level, finding.code), []).append(finding)
    places: dict[str, list[list[Finding]]] = {"unfolded": [], "warnings": [], "notes": []}
    for at, ((level, code), group) in enumerate(groups.items()):
        if code in OTHER_READINGS or (level != "note" and at < MOST_UNFOLDED):
            places["unfolded"].append(group)
        else:
            places["notes" if level == "note" else "warnings"].append(group)
    return places


def page_data(
    report: Report, run: RunData, selection: Selection, files: Mapping[str, str]
) -> bytes:
    """Return the samples and their outputs, as JSON for the page's script."""
    arms = list(report.arms)
    images = {key: image for _, held in selection for key, image in held.images.items()}
    labels = None if report.sealed else run.labels
    runs = [(at, one) for at, arm in enumerate(report.protocol.arms) for one in arm.runs]
    names = [one.name for _, one in runs]
    return inert_json(
        {
            "arms": list(map(short, arms)),
            "runs": [
                {"arm": at, "replicate": short(one.replicate.label) if one.replicate else None}
                for at, one in runs
            ],
            "shared": _shared(report),
            "tasks": list(map(short, report.tasks)),
            "scale": _ends(report.scale),
            "secondary": [
                {"name": short(rule.name), **_ends(measured.scale)}
                for rule, measured in measures.declared(report)
                if rule.judge
            ],
            "perSample": per_sample(run.aligned, [sample_id for sample_id, _ in selection]),
            "anythingFailed": anything_failed(report),
            "noLabel": NO_LABEL,
            "labels": _ratings(labels, arms),
            "votes": _ratings(labels and labels.votes, arms),
            "votesCorrect": has_pairwise_judge(report.protocol),
            "runsCode": _runs_code(report.protocol),
            "rowFields": list(map(clipped, selection.row_fields)),
            "files": files,
            "firstTurns": [selection.first_turns.get(name, []) for name in names],
            "thumbnails": {key: _thumbnail(*image) for key, image in images.items()},
            "samples": [
                _sample(held, arms, names, report.excluded.get(sample_id))
                for sample_id, held in selection
            ],
        }
    )


def _ratings(labels: Labels | None, arms: list[str]) -> list[list[Any]]:
    """List, for each arm, each rated sample's id with its rating and the repeat that was seen."""
    scores, repeats = (labels.scores, labels.repeats) if labels else ({}, {})
    return [
        [
            (name, (score, repeats.get(arm, {}).get(name, 0)))
            for name, score in scores.get(arm, {}).items()
        ]
        for arm in arms
    ]


def _runs_code(protocol: Protocol) -> bool:
    return any(judge.name == "python_tests" for judge in protocol.all_judges)


def _ends(scale: Scale | None) -> dict[str, Any]:
    low, high, lower = (
        (scale.low, scale.high, scale.better == "lower") if scale else (None, None, False)
    )
    return {"best": low if lower else high, "worst": high if lower else low, "lowerIsBetter": lower}


def _sample(
    held: Held, arms: list[str], runs: list[str], failures: dict[str, str] | None
) -> list[Any]:
    """List a sample, each run's outputs, and each arm's failure if the audit excluded it."""
    by_run = (held.outputs.get(name, {}) for name in runs)
    outputs = [[Raw(repeats[repeat]) for repeat in sorted(repeats)] for repeats in by_run]
    return [Raw(held.sample), outputs, [failures.get(arm) for arm in arms] if failures else []]


def _thumbnail(file: File, store: Store) -> str | None:
    """Make a JPEG of our own, so that a browser never decodes the bytes that a model sent."""
    try:
        return b64encode(thumbnail(store.read(file), THUMBNAIL_SIDE)).decode()
    except (InputError, Unfair):  # The page says that there is no preview.
        return None
