"""Runs a comparison from results files to a report: read, judge, analyse."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pandas as pd

from evenhand.analysis.conclude import RunData, conclude, samples_in
from evenhand.analysis.frames import arm_table
from evenhand.analysis.soundness import check_protocol
from evenhand.analysis.templates import templated_samples
from evenhand.core.batching import batched
from evenhand.core.errors import InputError
from evenhand.core.records.findings import Finding
from evenhand.core.records.report import ArmReport, Report
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.core.workspace import Workspace
from evenhand.data.results.by_input import ids_by_input
from evenhand.data.results.recording import Recording
from evenhand.data.results.result_table import FullRow
from evenhand.engine.compare import checks, outcomes
from evenhand.engine.compare.labels_file import LabelsFile
from evenhand.engine.compare.measuring import Measuring, load_judges
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.outcomes import Entries, Settle
from evenhand.engine.compare.protocol import protocol_of
from evenhand.engine.compare.questions import other_questions
from evenhand.engine.compare.replicates import Arms, arms_of, check_none_is_lost
from evenhand.engine.compare.sample_set import SampleSet, gather
from evenhand.engine.compare.sources import check_names, wanted_of
from evenhand.engine.result import Compared
from evenhand.models.backends.logs import read_results
from evenhand.report.gate import gate
from evenhand.report.html.selection import Selection

Scratch = TemporaryDirectory[str]
Batches = Iterable[list[Row]]
# Reading many rows and then judging them is faster than doing both for each row in turn.
_BATCH = 200
_ABOUT_MANIFEST = (
    "No row's input_sha256 is its sample's. A study also hashes the options and the other columns "
    "that its arms read, so for a study's own results add --manifest out/frozen/manifest.jsonl."
)


def compare_files(
    samples: Path | None,
    results: Mapping[str, Path],
    manifest: Path | None,
    options: Options,
    scratch: Scratch,
) -> Compared:
    """Read, judge and analyse each arm's results, and return the report."""
    if not results:
        raise InputError(
            "Give an arm, or several with the baseline first: --arm old=A --arm new=B."
        )
    if len(results) == 1 and options.require:
        raise InputError("--require needs two arms, the baseline first: --arm old=A --arm new=B.")
    if options.last_turn and not samples:
        raise InputError("--last-turn is for the conversations in --samples. Give that file too.")
    check_names(results, options)
    workspace = Workspace(scratch=Path(scratch.name))
    judges, store = load_judges(options, workspace), workspace.frozen_store()
    wanted = wanted_of(results, options, with_scores=not judges.asked, with_samples=bool(samples))
    wanted = {arm: replace(one, with_extras=judges.read_extras) for arm, one in wanted.items()}
    arms = arms_of(wanted, options)
    recordings = {arm: read_results(one) for arm, one in arms.wanted.items()}
    for recording in recordings.values():
        checks.check_results(recording, judges.first_secondary)
    known = gather(samples, manifest, {} if samples else recordings, options, store, arms.rivals)
    if samples and any(one.lacks_ids for one in recordings.values()):
        ids = ids_by_input(known.samples.values())
        arms = replace(
            arms, wanted={arm: replace(one, ids=ids) for arm, one in arms.wanted.items()}
        )
        recordings = {arm: read_results(one) for arm, one in arms.wanted.items()}
    if options.looks:
        known = _as_far_as_called(known, recordings, options.looks)
    labelled = options.labels and LabelsFile(
        options.labels, arms.counts, known.samples, options, known.suite.id_of
    )
    measuring = Measuring(judges, arms, recordings, known, options, workspace)
    # Once before any judge is paid, and again when the scale of given scores is known.
    check_protocol(early := protocol_of(known, recordings, {}, arms, options, measuring))
    if labelled:
        labelled.check(early)

    selection = _selection(known, store)
    tables = _tables(_scored(recordings, known, measuring), recordings, selection)
    if options.k:
        checks.check_repeats(tables, options.k)
    protocol = protocol_of(known, recordings, tables, arms, options, measuring)
    check_protocol(protocol)
    run = RunData(
        protocol,
        _sample_table(known),
        tables,
        _findings(known, recordings, arms, options),
        measuring.controls,
        labelled.under(protocol) if labelled else None,
        judge_cost=measuring.cost,
        tries=options.tries,
    )
    said = (remark for one in (*recordings.values(), labelled) if one for remark in one.remarks)
    remarks = (*dict.fromkeys(said), *arms.remarks, *measuring.remarks)
    known.samples.clear()  # The analysis needs only the tables, and can use this memory.
    known.input_hashes.clear()
    report = conclude(run)
    if any(found.code == "conflicting_rows" for found in report.findings):
        check_none_is_lost(arms, recordings)
    remarks += tuple(_unanswered(report, options))
    if samples and not manifest and all(map(_mismatches_only, report.arms.values())):
        remarks += (_ABOUT_MANIFEST,)
    decided = gate(report, options.require) if options.require else None
    return Compared(report, run, selection, remarks, decided, scratch)


def intersect_files(manifest: Path, results: Mapping[str, Path], options: Options) -> Compared:
    """Audit results with no judge. A table's statuses are taken just as they stand."""
    check_names(results, options)
    scratch = TemporaryDirectory(prefix="evenhand-")
    store = Store(Path(scratch.name))
    known = gather(None, manifest, {}, options, store, {})
    wanted = wanted_of(results, options, with_scores=False, with_samples=True)
    recordings = {arm: read_results(one) for arm, one in wanted.items()}
    selection, table = _selection(known, store), _sample_table(known)
    rows = _streamed(recordings, known, outcomes.unscored(recordings))
    tables = _tables(rows, recordings, selection)
    protocol = protocol_of(known, recordings, tables, arms := Arms(wanted), options)
    run = RunData(protocol, table, tables, _findings(known, recordings, arms, options))
    return Compared(conclude(run), run, selection, _scratch=scratch)


def _findings(
    known: SampleSet, recordings: Mapping[str, Recording], arms: Arms, options: Options
) -> list[Finding]:
    # Replicates may differ in their wording or in the order of the options.
    alike: dict[str, dict[str, Recording]] = {}
    for arm, rival in arms.rivals.items():
        alike.setdefault(rival, {})[arm] = recordings[arm]
    return [
        *known.findings,
        *known.duplicates(),
        *templated_samples(known.samples.values(), known.design),
        *checks.unlike_setups(recordings, options.varies),
        *(one for own in alike.values() for one in other_questions(own, options.varies)),
    ]


def _as_far_as_called(
    known: SampleSet, recordings: Mapping[str, Recording], looks: Sequence[int]
) -> SampleSet:
    """Keep the samples up to an early stop. The rest were never called, and are no failures."""
    called = {
        known.suite.id_of(row.sample_id, one.source)
        for one in recordings.values()
        for row in one.rows()
    }
    samples = {name: sample for name, sample in known.samples.items() if name in called}
    if len(samples) not in looks or list(looks) != sorted(set(looks)):
        raise InputError(
            f"--looks: the results hold {len(samples):,} samples. Give every planned look in "
            "rising order, with that number among them, and last the number of all the samples."
        )
    return replace(known, samples=samples)


def _scored(
    recordings: Mapping[str, Recording], known: SampleSet, measuring: Measuring
) -> Mapping[str, Batches]:
    if not measuring.panel.asks_model:
        return _streamed(recordings, known, measuring.settle)
    # A model's price is asked for once, so all rows are held. They go to it sample by sample
    # across the arms, so that its drift falls on all of them alike.
    entries: Entries = []
    held = {arm: list(rows) for arm, rows in _streamed(recordings, known, entries.extend).items()}
    places = {name: place for place, name in enumerate(known.samples)}
    measuring.settle(sorted(entries, key=lambda entry: places[entry[1].sample_id]))
    return held


def _streamed(
    recordings: Mapping[str, Recording], known: SampleSet, settle: Settle
) -> dict[str, Batches]:
    def rows(arm: str, recording: Recording) -> Batches:
        samples, expected, suite = known.samples, known.input_hashes, known.suite
        logged, some_unknown = known.hashes_in(recording), len(expected) < len(samples)
        variants = known.variants.get(arm)
        for batch in batched(recording.rows(), _BATCH):
            entries = []
            for row in batch:
                given = row.sample_id
                if suite.column:
                    row.sample_id = suite.id_of(row.sample_id, recording.source)
                if logged:
                    row.input_sha256 = logged.get(row.sample_id)
                if (sample := samples.get(row.sample_id)) is not None:
                    if variants:
                        sample = _as_seen(sample, variants.get(given))
                    row.reference = sample.reference
                    entries.append((arm, row, sample))
                    if some_unknown and row.input_sha256:
                        expected.setdefault(row.sample_id, row.input_sha256)
            settle(entries)
            yield batch

    return {arm: rows(arm, recording) for arm, recording in recordings.items()}


def _as_seen(sample: Sample, variant: Sample | None) -> Sample:
    return msgspec.structs.replace(variant, sample_id=sample.sample_id) if variant else sample


def _selection(known: SampleSet, store: Store) -> Selection:
    selection = Selection(len(known.samples), known.row_fields)
    for position, sample in enumerate(known.samples.values()):
        selection.add_sample(position, sample, store)
    return selection


def _tables(
    rows: Mapping[str, Batches], recordings: Mapping[str, Recording], selection: Selection
) -> dict[str, pd.DataFrame]:
    """Make each arm's table, and offer each row to the page on the way."""

    def offered(arm: str) -> Batches:
        store = Store(Path(recordings[arm].source).parent / "files")
        for batch in rows[arm]:
            for row in selection.wanted(batch):
                result = row.result if isinstance(row, FullRow) else None
                selection.add_output(arm, row, store, result)
            yield batch

    return {arm: arm_table(chain.from_iterable(offered(arm))) for arm in rows}


def _sample_table(known: SampleSet) -> pd.DataFrame:
    names = known.samples
    hashes = zip(
        names.values(), map(known.input_hashes.get, names), map(known.input_of, names), strict=True
    )
    return samples_in(known.design, hashes)


def _mismatches_only(arm: ArmReport) -> bool:
    return not arm.n_ok and bool(arm.status_counts.get("input_mismatch"))


def _unanswered(report: Report, options: Options) -> Iterator[str]:
    for name, arm in report.arms.items():
        if not arm.n_ok and options.extract_of(name) and not _mismatches_only(arm):
            yield (
                f"No output of {name} gave an answer. If it answers in another form, give it its "
                f"own --arm-extract {name}=REGEX; with no REGEX, the whole output is the answer."
            )
