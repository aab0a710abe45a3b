"""Files the study that was just run as a claim, for `claim new`."""

import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from evenhand.analysis.decision.conclusion import RELATIONS
from evenhand.analysis.decision.requirements import deciding, guardrails, meets, qualifying
from evenhand.analysis.phrases import count, listed
from evenhand.claims.copying import copy_study, judge_reads
from evenhand.claims.folder import ClaimFolder, new_folder
from evenhand.claims.history import HistoryLine
from evenhand.claims.lines import add_run, models_used
from evenhand.claims.page import write_page
from evenhand.claims.pipeline import lock_claim
from evenhand.claims.private import files_of, hide_from_git, is_private, keep
from evenhand.claims.reads import opened_by_arms
from evenhand.claims.schema import Keeps, Outcome
from evenhand.claims.studies import claim_study
from evenhand.config.study import Study
from evenhand.config.yaml import Tree, read_yaml, yaml_text
from evenhand.core.errors import EvenhandError, InputError, Unfair
from evenhand.core.files import FORMAT, read_json, read_lines, write_text
from evenhand.core.hashing import sha256_json
from evenhand.core.records.calls import Completion
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.freeze import freeze
from evenhand.engine.history.filed import file_history
from evenhand.engine.jobs.frozen import frozen_arm
from evenhand.engine.jobs.judge import check_files_unchanged, judge_files_in
from evenhand.engine.lock import only_run_in
from evenhand.repo.data import absolute, sources_of
from evenhand.repo.params import complete, load_study
from evenhand.report.formats.markdown import escape

_DRAFTS = ".claim-draft"
"""As deep as reproductions/, so that a claim's relative paths hold in both."""
_README = """\
# {name}

{statement}

When it was filed: {conclusion}{warnings}

It ran on {models}. Its rule in `claim.yaml` was written from that first run, and so is fixed in
advance for every later one. `history.jsonl` lists the runs.

![The runs, with intervals](history.svg)

Run it on today's engine and weights, or on those that it was filed with. Either needs access to any
samples and weights that DVC holds.

```sh
evenhand claim rerun {folder}
evenhand claim rerun {folder} --as-filed
```
"""


def file_claim(
    workspace: Workspace, name: str, statement: str | None, source: str | None, public: bool = False
) -> HistoryLine:
    """File the last run as a claim. Its folder appears in reproductions/ whole or not at all."""
    with only_run_in(workspace):
        folder, drafts = new_folder(workspace.root, name), workspace.root / _DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)
        try:
            line = _write_claim(workspace, ClaimFolder(drafts / name), statement, source, public)
            folder.path.parent.mkdir(exist_ok=True)
            (drafts / name).rename(folder.path)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        write_page(workspace.root)
        return line


def _write_claim(
    workspace: Workspace,
    folder: ClaimFolder,
    statement: str | None,
    source: str | None,
    public: bool,
) -> HistoryLine:
    study = load_study(workspace)
    if not (path := workspace.report / "report.json").exists():
        raise InputError("There is no report to file. Run `evenhand run` first.")
    report = read_json(path, Report)
    if report.level == "critical":
        raise Unfair(
            f"A study with a critical finding makes no claim: {report.findings[0].message}"
        )
    if report.exploring:
        raise InputError(
            "This run only explores, and so makes no claim. Run `evenhand run --confirm` on the "
            "held-out part, and file that."
        )
    if public and report.sealed:
        raise InputError(
            "--public would put the held-out samples in git, and this look has not shown them. "
            "Leave it out, or file a run of `evenhand run --confirm --show`."
        )
    if any(arm.checkout for arm in study.arms):
        raise InputError(
            "A run with --against makes no claim, since a claim cannot hold the other commit. "
            "Give each version an arm of its own, and run again."
        )
    tree = _claim(workspace, study, report, statement, source)
    reads = judge_reads(workspace, study)
    files = files_of(study, workspace.root)
    files |= {absolute(workspace.root / name) for name in reads if name.startswith("data/")}
    private = is_private(workspace.root, study, files)
    tree["evidence"] = "outputs" if public else "private" if private else _for_git(study)
    write_text(
        folder.path / "claim.yaml", yaml_text(tree | ({"judge_reads": reads} if reads else {}))
    )
    if private and not public:
        hide_from_git(folder)
    copy_study(workspace, study, folder, only_drawn=private)
    file_history(workspace, report, folder.path)
    own = claim_study(folder)
    _check_is_what_ran(workspace, study, folder, own, report.protocol.unfolded())
    readme = _README.format(
        name=escape(folder.name),
        folder=folder.name,
        statement=escape(tree["statement"]),
        conclusion=escape(report.conclusion + _amended(report)),
        warnings=f"\n\nIts warnings were {listed(tree['expects'], most=50)}."
        * bool(tree["expects"]),
        models=escape(listed(dict.fromkeys(arm.model.id for arm in study.arms))),
    )
    write_text(folder.path / "README.md", readme)
    keep(folder)
    line = add_run(folder, own, (), {None: workspace}, study)
    lock_claim(folder)
    return line


def _claim(
    workspace: Workspace, study: Study, report: Report, statement: str | None, source: str | None
) -> Tree:
    rules, said, outcome = _verdict_rules(report) if report.comparisons else _rate_rule(report)
    moved = {a.model.id for a in study.arms if a.model.provider == "embedded"}
    moved = {name for name in moved if (workspace.root / name).exists()}
    models = [
        {
            "provider": model.provider,
            "id": f"../../{model.id}" if model.id in moved and model.id[0] != "/" else model.id,
            "digest": model.digest,
        }
        for model in models_used(study, workspace)
    ]
    return {
        "format": FORMAT,
        "statement": statement or said,
        "source": source or f"The study {study.name}",
        "date": date.today().isoformat(),
        "original": {
            "outcome": outcome,
            "figures": report.conclusion + _amended(report),
            "conditions": f"{count(report.n_manifest, 'sample')}, as in params.yaml.",
            "models": models,
        },
        "rule": rules,
        "expects": list(dict.fromkeys(f.code for f in report.findings if f.level == "warning")),
    }


def _amended(report: Report) -> str:
    """Say which rules were changed after results existed, since no re-run will show that."""
    changes = [change for one in report.amendments for change in one.changes]
    return f" Its rules were changed after results existed: {'; '.join(changes)}." * bool(changes)


def _for_git(study: Study) -> Keeps:
    """Choose what the evidence keeps in git: no outputs where data was fetched, and is not ours."""
    sources = [*sources_of(study).values(), *(arm.model.outputs for arm in study.arms)]
    return "scores" if any(one and not one.path for one in sources) else "outputs"


def _verdict_rules(report: Report) -> tuple[list[Tree], str, Outcome]:
    """Make a rule of each verdict that the decision rests on, with that arm's guardrails.

    With no verdict, the rules ask whether each arm is better. Returns the rules, their statement
    and their outcome.
    """
    view = "corrected" if deciding(report) is report.corrected else "full_set"
    compared, guarded = qualifying(report).comparisons, guardrails(report)
    if not compared:  # With no worst score, a failure cannot be counted.
        view, compared = "intersection", report.comparisons
    reached = {
        one.arm: (view, str(one.verdict)) for one in compared if one.verdict != "inconclusive"
    }
    # An arm that is there to be cheaper or faster need only be no worse.
    for one in qualifying(report).comparisons:
        if one.arm in guarded and one.arm not in reached and meets(report, one, "not-worse"):
            reached[one.arm] = (view, "not_worse")
    rules, said = list[Tree](), list[str]()
    relations, shown = RELATIONS | {"not_worse": "not worse than"}, bool(reached)
    for one in (one for one in compared if one.arm in reached or not reached):
        where, verdict = reached.get(one.arm, (view, "better"))
        rules.append({"verdict": {"arm": one.arm, "view": where, "is": verdict}})
        said.append(f"{one.arm} is {relations[verdict]} {one.baseline}")
        for name, found in guarded.get(one.arm, {}).items():
            state = "breached" if found.guardrail == "breached" else "met"
            rules.append({"guardrail": {"arm": one.arm, "name": name, "is": state}})
            said.append(f"{one.arm} {'meets' if state == 'met' else 'breaks'} the {name} guardrail")
            shown &= found.guardrail == state and not found.caveat
    return rules, f"{listed(said)}.", "holds" if shown else "inconclusive"


def _rate_rule(report: Report) -> tuple[list[Tree], str, Outcome]:
    """Make a lone arm's rule: how often it scores 1, to a tenth past its interval."""
    (name, arm), scale = next(iter(report.arms.items())), report.scale
    if scale is None or (scale.low, scale.high) != (0, 1) or not arm.interval:
        raise InputError(
            "With one arm, `claim new` needs a judge whose scores are right or wrong. "
            "Add an arm to compare with, or write the claim by hand: see docs/claims.md."
        )
    low, high = arm.interval
    side, bound = (
        ("above", int(low * 10 - 1e-9) / 10)
        if low > 0.1
        else ("below", min(int(high * 10 + 1) / 10, 1))
    )
    rate = {"event": f"{name} scored 1", "score": 1, "per": "call", side: bound}
    said = f"{name} scores 1 in {'over' if side == 'above' else 'under'} {bound:.0%} of calls."
    return [{"rate": rate}], said, "holds"


def _check_is_what_ran(
    workspace: Workspace, study: Study, folder: ClaimFolder, own: Study, ran: Protocol
) -> None:
    """Freeze the claim's copy, and stop unless it is whole and is the study behind the report."""
    with TemporaryDirectory() as folder_name:
        scratch = replace(Workspace(folder.path), scratch=Path(folder_name))
        same = _essence(freeze(scratch, own).protocol) == _essence(ran)
        filed = _inputs(scratch, own)
    try:
        same &= filed == _inputs(workspace, study)
        check_files_unchanged(workspace, judge_files_in(workspace, "score").files)
        check_files_unchanged(workspace, opened_by_arms(workspace, study))
        same &= _has_the_same_sources(workspace, study)
    except EvenhandError:
        same = False
    if not same:
        raise InputError(
            "The samples, models, prompts or judge have changed since the report was made. "
            "Run `evenhand run` with the same overrides, and file the claim then."
        )


def _has_the_same_sources(workspace: Workspace, study: Study) -> bool:
    """Whether the judges' libraries and the watched files are still those that the run had.

    The claim is about to record them as they are now.
    """
    params = read_yaml(workspace.params)
    then, now = (
        one["effective"]["files"]["judge"] for one in (params, complete(workspace, params)[0])
    )
    for arm in (one for one in study.arms if workspace.calls(one.name).exists()):
        call = next(read_lines(workspace.calls(arm.name), Completion), None)
        if call and (call.watched or None) != frozen_arm(workspace, study, arm).backend().watched:
            return False
    return bool(then == now)


def _inputs(workspace: Workspace, study: Study) -> list[object]:
    """The frozen samples, and the digests of what each arm reads.

    An early stop's digest is left out. It is made of these, the protocol and paths, and the paths
    of an application or of weights are others in a claim.
    """
    digests = (frozen_arm(workspace, study, arm).job.digests for arm in study.arms)
    kept = [{what: one for what, one in arm.items() if what != "stop"} for arm in digests]
    return [kept, [sha256_json(sample) for sample in read_lines(workspace.samples, Sample)]]


def _essence(protocol: Protocol) -> list[object]:
    """Return what two protocols of one study share. Notes and paths are others in a claim."""
    arms = [
        msgspec.structs.replace(arm, model_id=None, shots=msgspec.UNSET) for arm in protocol.arms
    ]
    metric = msgspec.structs.replace(protocol.metric, blind_spots=())
    rules: list[object] = [
        protocol.judge and protocol.judge.sha256,
        metric,
        protocol.failure_policy,
    ]
    rules += [protocol.secondary, protocol.tasks]
    declared = [protocol.name, protocol.mode, protocol.varies, protocol.unaligned]
    return [protocol.manifest_digest, protocol.references_digest, arms, rules, declared]
