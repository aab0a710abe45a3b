"""Writes a run into a claim's history."""

import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evenhand.analysis.phrases import listed
from evenhand.claims.changes import changes, run_before, what_changed, worded
from evenhand.claims.deciding import measures_of, outcome_of
from evenhand.claims.evidence import Evidence, record
from evenhand.claims.filed import keep_conditions, with_conditions
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.history import HistoryLine, JudgeUsed, ModelUsed, filed_run
from evenhand.claims.page import write_page
from evenhand.claims.plot import write_plot
from evenhand.claims.private import files_of, hide_from_git, is_private, keep
from evenhand.claims.reads import paths_read
from evenhand.claims.schema import Keeps, OriginalModel
from evenhand.claims.studies import claim_study, parameters_digest
from evenhand.config.model import Model
from evenhand.config.study import Job, Study
from evenhand.core.files import append_line, read_json, read_lines
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Identity, matches_pin
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.records.results import Result, Score
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.judge import judge_files_in
from evenhand.models.backends.llama_engine import engine_settings
from evenhand.models.backends.watching import WATCHED
from evenhand.repo.data import absolute, sources_of

_PACKAGES = ("evenhand", "dvc", "hydra-core", "httpx", "pandas", "scipy")
_SETTINGS = {
    *("context", "dialect", "api_version", "max_tokens_field", "ignores", "extra_body"),
    *("tool_format", "target", "options", "body", "output", "command"),
}
_MAY_DIFFER = ("server", "settings", "hardware", "versions", "parameters", "libraries")
"""The PARTS that belong to a machine, and the two that are held against the claim's own files."""


def add_run(
    folder: ClaimFolder,
    study: Study,
    overrides: Sequence[str],
    runs: Mapping[str | None, Workspace],
    ran: Study | None = None,
) -> HistoryLine:
    """Record a finished run as evidence, and add it to the claim's history.

    `runs` holds the finished run under each judge. `ran` is the study as that run had it, where
    the run was made outside the claim.
    """
    report = read_json(runs[None].report / "report.json", Report)
    if (keeps := _keeps(folder, study, overrides)) == "private":
        hide_from_git(folder)
    evidence, protocol = record(folder, runs, keeps), report.protocol.unfolded()
    evidence.take_report(folder, runs[None])
    keep(folder)
    paths = paths_read(folder, study, runs[None], ran or study)
    if not overrides and filed_run(folder.history()) is None:
        keep_conditions(folder, _own_studies(folder), paths)
    measures = measures_of(evidence)
    inputs = [protocol.manifest_digest, protocol.references_digest]
    line = replace(
        _line(study, overrides, models_used(study, runs[None])),
        outcome=outcome_of(measures),
        summary="; ".join(measure.text for measure in measures),
        counts={name: arm.status_counts for name, arm in report.arms.items()},
        interval=measures[0].interval,
        measures=measures,
        findings=tuple(dict.fromkeys(found.code for found in report.findings)),
        judges=tuple(dict.fromkeys(one for run in runs.values() for one in _judges_used(run))),
        method=evidence.run.method,
        watched=_watched(runs[None], study),
        hardware=tuple(
            sorted({one for arm in report.arms.values() for one in arm.served.hardware})
        ),
        inputs=sha256_json([*inputs, *(arm.prompt_sha256 for arm in protocol.arms)])[:16],
        evidence=evidence.hashes(),
    )
    # The claim's journal served only to resume this run.
    shutil.rmtree(Workspace(folder.path).state / "journal", ignore_errors=True)
    return append_run(folder, _held_against_filing(folder, study, line, paths))


def add_failure(
    folder: ClaimFolder, study: Study, overrides: Sequence[str], why: str
) -> HistoryLine:
    """Add a line to the claim's history for a run that could not be made."""
    line = _line(study, overrides, models_used(study, None))
    line = _held_against_filing(folder, study, line, None)
    is_held_out = any(samples.holdout for samples in sources_of(study).values())
    if _keeps(folder, study, overrides) != "private" and not is_held_out:
        return append_run(folder, replace(line, summary=why))
    line = append_run(
        folder, replace(line, summary="The cause may quote private text, and is not kept")
    )
    return replace(line, summary=why)


def _keeps(folder: ClaimFolder, study: Study, overrides: Sequence[str]) -> Keeps:
    """Choose what a run's evidence keeps. An override may give a public claim private samples."""
    if overrides and folder.claim.evidence == "outputs":
        own = absolute(folder.path)
        others = [path for path in files_of(study, own) if not path.is_relative_to(own)]
        if others and is_private(folder.repo, study, others):
            return "private"
    return folder.claim.evidence


def models_used(study: Study, ran: Workspace | None) -> tuple[ModelUsed, ...]:
    """List the models that a run used, each once, with what their servers said of them."""
    report = read_json(ran.report / "report.json", Report) if ran else None
    models = []
    for arm in study.arms:
        identities, served = list[Identity](), None
        if ran and arm.replicate:  # The report has one list for all of an arm's replicates.
            results = list(read_lines(ran.results(arm.name), Result))
            identities = [one for one in dict.fromkeys(r.identity for r in results) if one.digest]
            served = tuple(sorted({one.served_model for one in results if one.served_model}))
        elif report:
            said = report.arms[arm.name].served
            identities, served = list(said.identities), tuple(sorted(said.models))
        models += [
            ModelUsed(
                provider=arm.model.provider,
                id=arm.model.id,
                digest=identity.digest,
                quantisation=identity.quantisation,
                server=identity.server,
                served=served,
                template_sha256=identity.template_sha256,
                settings=_settings(arm.model),
            )
            for identity in identities or [Identity()]
        ]
    return tuple({sha256_json(model): model for model in models}.values())


def _settings(model: Model) -> dict[str, Any]:
    own = model.model_dump(mode="json", include=_SETTINGS, exclude_defaults=True)
    return own | (engine_settings(model) if model.provider == "embedded" else {})


def _judges_used(workspace: Workspace) -> Iterator[JudgeUsed]:
    protocol = read_json(workspace.protocol, Protocol)
    scores = (one for arm in protocol.arms for one in read_lines(workspace.scores(arm.name), Score))
    served = tuple(sorted({score.judged_by for score in scores if score.judged_by}))
    files = sorted(judge_files_in(workspace, "score").files.values())
    for judge in protocol.all_judges:
        yield JudgeUsed(
            name=judge.name,
            version=judge.version or 1,
            served=served,
            files=sha256_json(files)[:16] if files else None,
        )
    for arm in protocol.arms:
        if arm.user:
            results = read_lines(workspace.results(arm.name), Result)
            served = tuple(sorted({one.user_served for one in results if one.user_served}))
            yield JudgeUsed(name=f"the simulated user {arm.user.name}", version=1, served=served)


def _watched(workspace: Workspace, study: Study) -> dict[str, dict[str, str]]:
    return {
        arm.name: {
            what.removeprefix(WATCHED): digest[:16]
            for what, digest in Job.model_validate_json(
                workspace.job(arm.name).read_bytes()
            ).digests.items()
            if what.startswith(WATCHED)
        }
        for arm in study.arms
        if arm.is_application
    }


def _line(study: Study, overrides: Sequence[str], models: tuple[ModelUsed, ...]) -> HistoryLine:
    return HistoryLine(
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        kind="replication",
        outcome="could_not_run",
        summary="",
        models=models,
        versions={"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        overrides=tuple(overrides),
        parameters=parameters_digest(study),
    )


def _own_studies(folder: ClaimFolder) -> list[Study]:
    return [claim_study(folder, (), judge) for judge in (None, *folder.claim.judges)]


def _held_against_filing(
    folder: ClaimFolder, study: Study, line: HistoryLine, paths: Mapping[Path, bool] | None
) -> HistoryLine:
    """Record what the run ran on. It is a reproduction only if none of that differs."""
    studies = _own_studies(folder)
    line, differs = with_conditions(line, folder, studies, paths)
    originals = folder.claim.original.models or [
        OriginalModel(provider=arm.model.provider, id=arm.model.id) for arm in studies[0].arms
    ]
    others = [one.id for one in line.models if not any(_is(one, first) for first in originals)]
    if others:
        differs.append(f"the models (now {listed(dict.fromkeys(others))})")
    elif _set_up(study) != _set_up(studies[0]):
        differs.append("the models' settings")
    differs += ["the parameters"] if _as_filed(study) != _as_filed(studies[0]) else []
    if first := filed_run(folder.history()):
        differs += _since(folder, first, line, has_other_models=bool(others))
    return replace(line, kind="replication" if differs else "reproduction", differs=tuple(differs))


def _since(
    folder: ClaimFolder, first: HistoryLine, line: HistoryLine, has_other_models: bool
) -> Iterator[str]:
    """Word what is not as it was in the claim's first run."""
    if first.engine is None:
        yield "the engine and perhaps the libraries, of which it has no record"
    parts = [name for name in changes(first, line) if name not in _MAY_DIFFER]
    if has_other_models:
        parts = [name for name in parts if name not in ("weights", "served_model", "template")]
    if not line.evidence:  # It got nowhere, so it saw no model, judge or input.
        parts = [name for name in parts if name == "engine"]
    yield from (worded(name, first, line) for name in parts)
    if edited := Evidence.of(folder, first).edited_files(folder):
        yield f"the claim's own files ({listed(edited)})"


def _as_filed(study: Study) -> object:
    """Return what makes a study the one that was filed. Where its samples are stored does not."""
    sources = [one.model_dump(exclude={"store"}) for one in sources_of(study).values()]
    return parameters_digest(study), sources


def _set_up(study: Study) -> set[str]:
    """Return the models' settings that can change an answer, which an address cannot."""
    keys = _SETTINGS | {"revision", "file", "quantisation", "folder", "version"}
    return {arm.model.model_dump_json(include=keys) for arm in study.arms}


def _is(model: ModelUsed, original: OriginalModel) -> bool:
    same_name = (model.provider, model.id) == (original.provider, original.id)
    return same_name and (not model.digest or matches_pin(model.digest, original.digest))


def append_run(folder: ClaimFolder, line: HistoryLine) -> HistoryLine:
    """Add a line to the history with what changed since the run before, and redraw the pages."""
    if line.evidence and (before := run_before(folder.history(), line)):
        changed = tuple(changes(before, line))
        line = replace(line, change=what_changed(before, line), changed=changed)
    append_line(folder.history_path, line)
    write_plot(folder)
    write_page(folder.repo)
    return line
