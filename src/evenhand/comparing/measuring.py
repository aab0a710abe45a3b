"""All that is measured of a row: the score that decides, and each secondary one."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from evenhand.comparing import checks, outcomes
from evenhand.comparing.given import GivenMeasure, given_scores, have_scores
from evenhand.comparing.options import Options
from evenhand.comparing.outcomes import Entries
from evenhand.comparing.sample_set import SampleSet
from evenhand.comparing.seats import Seat, load, reads_extras
from evenhand.errors import InputError
from evenhand.imports.recording import Recording, Wanted
from evenhand.judges import LoadedJudge
from evenhand.judges.hearing import in_this_process
from evenhand.records.files import sha256_json
from evenhand.records.judging import ControlsReport, JudgeInfo
from evenhand.records.report import Cost
from evenhand.records.store import Store
from evenhand.records.workspace import Workspace

_DEFAULT_JUDGE = "exact"
_ABOUT_DEFAULT = (
    "The outputs are judged by exact, to which 12.0 is not 12. Choose another judge with --judge, "
    "such as number."
)


@dataclass(frozen=True)
class Judges:
    deciding: LoadedJudge
    asked: bool
    """Without that, it judges only results that hold no scores."""
    secondary: dict[str, LoadedJudge]

    @property
    def read_extras(self) -> bool:
        return any(map(reads_extras, (self.deciding, *self.secondary.values())))


def load_judges(options: Options) -> Judges:
    asked = bool(options.judge or options.judge_options or options.extract or options.arm_extract)
    if asked and (options.score or options.range or options.better):
        raise InputError(
            "--score, --range and --better are for scores that the results already hold, and "
            "--judge and --extract score the outputs again. Give one kind or the other."
        )
    timeout_s = options.judge_timeout
    secondary = {
        name: load(one.judge, {}, f"secondary.{name}.judge", timeout_s)
        for name, one in options.secondary.items()
        if one.judge is not None
    }
    deciding = load(options.judge or _DEFAULT_JUDGE, options.judge_options, "judge", timeout_s)
    return Judges(deciding, asked, secondary)


class Measuring:
    """The judges that ask no model face their controls at once, and the others in `settle`."""

    def __init__(
        self,
        judges: Judges,
        wanted: Mapping[str, Wanted],
        recordings: Mapping[str, Recording],
        known: SampleSet,
        options: Options,
        workspace: Workspace,
    ) -> None:
        self._recordings, self._known = recordings, known
        self._options, self._workspace, store = options, workspace, workspace.frozen_store()
        stores = {
            arm: Store(*store.folders, one.path.parent / "files") for arm, one in wanted.items()
        }
        seats = {
            name: Seat(loaded, name, stores, known, options)
            for name, loaded in judges.secondary.items()
        }
        self.deciding: Seat | None = None
        """None where the results hold the scores that decide."""
        if judges.asked or not have_scores(recordings, options):
            self.deciding = Seat(judges.deciding, None, stores, known, options)
        self._seats = [*filter(None, [self.deciding]), *seats.values()]
        self._given = {
            name: GivenMeasure(name, one, wanted, known.suite)
            for name, one in options.secondary.items()
            if one.score is not None
        }
        infos = {name: seat.info() for name, seat in seats.items()}
        infos |= {name: given.info for name, given in self._given.items()}
        self.secondary = tuple(
            one.as_protocol(name, infos.get(name)) for name, one in options.secondary.items()
        )
        self.failures = options.failures
        if self.deciding is None:
            # Whatever gave the scores has ruled on refusals.
            self.failures = options.failures.model_copy(update={"refusals": None})
        self._in_code = [seat for seat in self._seats if not seat.loaded.asks_model]
        self._models = [seat for seat in self._seats if seat.loaded.asks_model]
        self._controls = [
            report
            for seat in self._in_code
            for report in seat.face_controls(store, in_this_process)
        ]
        self.cost: Cost | None = None
        """Of the model judges' calls."""

    @property
    def asks_model(self) -> bool:
        """Then `settle` takes all rows at once."""
        return bool(self._models)

    @property
    def controls(self) -> tuple[ControlsReport | None, list[ControlsReport]]:
        """The first report of the judge that decides, and all the others."""
        first = next((report for report in self._controls if report.secondary is None), None)
        return first, [report for report in self._controls if report is not first]

    @property
    def remarks(self) -> tuple[str, ...]:
        if self.deciding:
            return () if self._options.judge else (_ABOUT_DEFAULT,)
        first = next(iter(self._recordings.values()))
        if self._options.score or not first.other_scorers:
            return ()
        others = " or ".join(first.other_scorers)
        return (f"The score is {first.scorer}. With --score it can be {others}.",)

    def judge(self, tables: Mapping[str, pd.DataFrame]) -> JudgeInfo | None:
        """What gave the scores that decide. Of given scores, only their tables tell the scale."""
        if self.deciding:
            return self.deciding.info()
        first = next(iter(self._recordings.values()))
        return given_scores(first, tables, self._options, self._known.suite) if tables else None

    def settle(self, entries: Entries) -> None:
        """A secondary judge reads every reply that came, even one that the first cannot read."""
        replied = outcomes.replied(entries, self.failures, to_judge=self.deciding is not None)
        if self.deciding is None:
            outcomes.as_given(replied, self._options, self._recordings)
        for given in self._given.values():
            given.score(replied)
        for seat in self._in_code:
            seat.score(replied, in_this_process)
        if self._models:
            from evenhand.comparing.asking import ask_models

            for seat in () if self._known.has_file else self._models:
                checks.check_shown_alike(replied, seat.loaded.options["shows"])
            name = sha256_json([self._known.digest, list(self._recordings)])
            reports, self.cost = ask_models(
                f"compare-{name[:12]}", self._models, replied, self._options, self._workspace
            )
            self._controls += reports
