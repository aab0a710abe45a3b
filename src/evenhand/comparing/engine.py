"""From results files to a report: read, judge, analyse."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from msgspec import UNSET

from evenhand.analysis import analyse
from evenhand.analysis.before import check_protocol
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.batching import batched
from evenhand.comparing import judging, outcomes
from evenhand.comparing.labelled import LabelsFile
from evenhand.comparing.options import Options
from evenhand.comparing.outcomes import Settle
from evenhand.comparing.result import Compared
from evenhand.comparing.sample_set import SampleSet, gather
from evenhand.comparing.sources import check_names, wanted_of
from evenhand.errors import InputError
from evenhand.imports import read_results
from evenhand.imports.recording import Recording
from evenhand.imports.result_table import FullRow
from evenhand.judges.scoring import Scorer
from evenhand.records.judging import ControlsReport, JudgeInfo
from evenhand.records.protocol import ArmProtocol, FailurePolicy, Metric, Protocol, Task
from evenhand.records.rows import Row
from evenhand.records.store import Store
from evenhand.report.gate import gate
from evenhand.report.html.selection import Selection

Scratch = TemporaryDirectory[str]
# Reading many rows and then judging them is faster than doing both for each row in turn.
_BATCH = 200


@dataclass(frozen=True)
class ComparedArm:
    recording: Recording
    settle: Settle
    known: SampleSet

    def rows(self) -> Iterator[Row]:
        samples, expected = self.known.samples, self.known.input_hashes
        logged = self.known.hashes_in(self.recording)
        for batch in batched(self.recording.rows(), _BATCH):
            for row in batch if self.known.suite.column else ():
                row.sample_id = self.known.suite.id_of(row.sample_id, self.recording.source)
            known = [(row, samples[row.sample_id]) for row in batch if row.sample_id in samples]
            for row in batch if logged else ():
                row.input_sha256 = logged.get(row.sample_id)
            for row, sample in known:
                row.reference = sample.reference
                if row.input_sha256:
                    expected.setdefault(row.sample_id, row.input_sha256)
            self.settle(known)
            yield from batch


def compare_files(
    samples: Path | None,
    results: Mapping[str, Path],
    manifest: Path | None,
    options: Options,
    scratch: Scratch,
) -> Compared:
    if len(results) < 2:
        raise InputError("Give at least two arms, the baseline first: --arm old=A --arm new=B.")
    check_names(results, options)
    asked = judging.asks_for_judge(options)
    wanted = wanted_of(results, options, with_scores=not asked, with_samples=bool(samples))
    recordings = {arm: read_results(one) for arm, one in wanted.items()}
    for recording in recordings.values():
        judging.check_results(recording)
    store = Store(Path(scratch.name))
    known = gather(samples, manifest, {} if samples else recordings, options, store)

    if not asked and judging.have_scores(recordings, options):
        arms = {
            arm: ComparedArm(recording, outcomes.as_given(options, recording.source), known)
            for arm, recording in recordings.items()
        }
        return _analysed(
            arms,
            options,
            scratch,
            lambda tables: judging.given_scores(recordings, tables, options, known.suite.tasks),
            remarks=_other_scores(next(iter(recordings.values())), options),
        )

    judge, controls = judging.ready_judge(options, known.samples.values(), store)
    arms = {}
    for arm, recording in recordings.items():
        flag = "--arm-extract" if arm in options.arm_extract else "--extract"
        files = Store(*store.folders, results[arm].parent / "files")
        scorer = Scorer(judge, _extract(arm, options), options.unparsable, files, flag)
        arms[arm] = ComparedArm(recording, outcomes.by_judge(scorer, options.failures), known)
    remarks = () if options.judge else (judging.ABOUT_DEFAULT,)
    return _analysed(arms, options, scratch, lambda _: judge.info, controls, remarks)


def intersect_files(manifest: Path, results: Mapping[str, Path], options: Options) -> Compared:
    """The same audit with no judge. A table's statuses are taken just as they stand."""
    check_names(results, options)
    scratch = TemporaryDirectory(prefix="evenhand-")
    known = gather(None, manifest, {}, options, Store(Path(scratch.name)))
    arms = {}
    for arm, one in wanted_of(results, options, with_scores=False, with_samples=True).items():
        recording = read_results(one)
        arms[arm] = ComparedArm(recording, outcomes.unscored(recording), known)
    return _analysed(arms, options, scratch, lambda _: None)


def _extract(arm: str, options: Options) -> str | None:
    """An empty pattern leaves an arm's outputs whole."""
    return options.arm_extract.get(arm, options.extract) or None


def _other_scores(recording: Recording, options: Options) -> tuple[str, ...]:
    if options.score or not recording.other_scorers:
        return ()
    others = " or ".join(recording.other_scorers)
    return (f"The score is {recording.scorer}. With --score it can be {others}.",)


def _analysed(
    arms: Mapping[str, ComparedArm],
    options: Options,
    scratch: Scratch,
    judge_of: Callable[[Mapping[str, pd.DataFrame]], JudgeInfo | None],
    controls: ControlsReport | None = None,
    remarks: tuple[str, ...] = (),
) -> Compared:
    known = next(iter(arms.values())).known
    recordings = {name: arm.recording for name, arm in arms.items()}
    selection, store = Selection(len(known.samples)), Store(Path(scratch.name))
    for position, sample in enumerate(known.samples.values()):
        selection.add_sample(position, sample, store)
    labelled = options.labels and LabelsFile(options.labels, arms, known, options)
    tables = {name: arm_table(_selected(name, arm, selection)) for name, arm in arms.items()}
    samples = _sample_table(known, options)
    protocol = _protocol(known, recordings, tables, judge_of(tables), options)
    findings = [*known.findings, *judging.unlike_setups(recordings, options.varies)]
    check_protocol(protocol, labelled=bool(labelled))
    labels = labelled.on(protocol.judge.scale) if labelled and protocol.judge else None
    selection.labels = labels
    report = analyse(protocol, samples, tables, findings, controls, labels=labels)
    said = (remark for one in (*recordings.values(), labelled) if one for remark in one.remarks)
    remarks = (*dict.fromkeys(said), *remarks)
    remarks += tuple(
        f"No output of {name} gave an answer. If it answers in another form, give it its own "
        f"--arm-extract {name}=REGEX; with no REGEX, the whole output is the answer."
        for name, arm in report.arms.items()
        if not arm.n_ok and _extract(name, options)
    )
    decided = gate(report, options.require) if options.require else None
    return Compared(report, remarks, decided, samples, selection, scratch)


def _selected(name: str, arm: ComparedArm, selection: Selection) -> Iterator[Row]:
    """The arm's rows, each offered to the page on its way."""
    store = Store(Path(arm.recording.source).parent / "files")
    for row in arm.rows():
        selection.add_output(name, row, store, row.result if isinstance(row, FullRow) else None)
        yield row


def _sample_table(known: SampleSet, options: Options) -> pd.DataFrame:
    grouping = options.grouping
    rows = (
        SampleRow(
            name,
            known.input_hashes.get(name),
            sample.columns | {"reference": sample.reference} if grouping else None,
            known.suite.tasks.get(name),
        )
        for name, sample in known.samples.items()
    )
    return sample_table(rows, grouping)


def _protocol(
    known: SampleSet,
    recordings: Mapping[str, Recording],
    tables: Mapping[str, pd.DataFrame],
    judge: JudgeInfo | None,
    options: Options,
) -> Protocol:
    sizes = Counter(map(known.suite.tasks.__getitem__, known.samples) if options.tasks else ())
    return Protocol(
        tasks=tuple(Task(name=task, n_samples=n, judge=judge) for task, n in sizes.items())
        or UNSET,
        run_id=known.digest[:12],
        name=" vs ".join(recordings),
        question=options.question,
        manifest_digest=known.digest,
        n_samples=len(known.samples),
        arms=tuple(
            ArmProtocol(
                name=arm,
                model_id=recording.model,
                # Only our embedded engine records its hardware.
                access="self_hosted" if tables[arm]["hardware"].notna().any() else None,
                strategy=recording.strategy,
                extract=_extract(arm, options),
                repeat_of=options.repeat_of.get(arm),
            )
            for arm, recording in recordings.items()
        ),
        varies=tuple(dict.fromkeys(("model", *options.varies))),
        judge=judge,
        metric=Metric(
            primary=judge.name if judge else None,
            operands=judge.operands if judge else None,
            aggregate=options.aggregate or "mean",
            k=options.k or UNSET,
            margin=options.margin,
            cluster=options.cluster,
            breakdown=options.breakdown,
        ),
        failure_policy=FailurePolicy(
            truncated=options.truncated,
            unparsable=options.unparsable,
            thinking_only=options.thinking_only,
        ),
    )
