"""The record in report.json, from which every other form of the report and the gate are made.

Intervals are 95% unless named otherwise, and a difference is always arm minus baseline. None
stands for what was not recorded, or what the samples cannot support.
"""

from typing import Any, Literal, Self

import msgspec

from evenhand.core.files import FORMAT
from evenhand.core.records.calls import Identity, Usage
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport, Scale
from evenhand.core.records.origin import Answers
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.reviews import Reviews

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]
Requirement = Literal["better", "not-worse"]
Guardrail = Literal["met", "not_shown", "breached"]
ReportLevel = Literal["ok", "warning", "critical"]

LOOK_LEVELS = (0.03, 0.015, 0.005)
"""The chance of a false verdict that each look at a held-out part may take. They add up to 5%."""


class Estimate(msgspec.Struct, frozen=True, kw_only=True):
    """A score over `n` samples."""

    n: int = 0
    score: float | None = None
    interval: Interval | None = None


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    difference: float | None
    interval: Interval | None


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    arm: str
    baseline: str
    n: int
    difference: float | None
    interval: Interval | None
    p_value: float
    verdict: Verdict
    p_adjusted: float
    """After Holm's correction over the view's comparisons and earlier tries. It gives the verdict.
    """
    interval_90: Interval | None
    """What is held against the margin."""
    method: str
    n_improved: int = 0
    n_regressed: int = 0
    regressed: tuple[str, ...] = ()
    """On the full set: up to 1,000 samples where the arm did worse, the largest loss first."""
    detectable: float | None = None
    """If inconclusive: the smallest difference that this n finds four times in five."""
    samples_needed: int | None = None
    """If inconclusive: about how many would settle it, were the difference as seen."""
    at_equal_length: Difference | msgspec.UnsetType = msgspec.UNSET
    """Where length control leaves it inconclusive: the figures that gave that verdict."""


class View(msgspec.Struct, frozen=True, kw_only=True):
    """Scores and comparisons over one set of samples."""

    arms: dict[str, Estimate] = {}
    comparisons: tuple[Comparison, ...] = ()


class TaskReport(View, frozen=True, kw_only=True):
    """One task's samples. Its verdicts allow for the number of tasks and arms."""

    n: int
    n_manifest: int


class QualifyingComparison(Comparison, frozen=True, kw_only=True):
    """The arm's own outages have the worst score here, but are no ground for `worse`."""

    interval_for_choice: Interval | None = None
    """What the decision holds against the margin. It allows for the number of arms."""
    without_outages: Comparison | None = None
    """With the arm's own outages left out too, where it had any."""
    better_but_for_tries: bool = False
    """Only the earlier tries keep it from being `better`. It still counts as not worse."""


class Qualifying(View, frozen=True, kw_only=True):
    """What the decision and the gate go by: the corrected scores or else the full set.

    The baseline's outages are left out.
    """

    comparisons: tuple[QualifyingComparison, ...] = ()
    n_baseline_outages: int = 0
    """The samples on which the baseline had one. A sample's other repeats still count."""
    lost_tasks: tuple[str, ...] = ()
    """The tasks in which the baseline had nothing but outages, so that no mean can be given."""
    tasks: dict[str, TaskReport] = {}
    """Each task, counted in the same way. Empty where labels correct the scores."""
    sd: dict[str, float] = {}
    """Over the replicates of each arm that has several."""


class LabelMetrics(msgspec.Struct, frozen=True, kw_only=True):
    macro_f1: float
    recall: dict[str, float]
    confusion: dict[str, dict[str, int]]
    """True label, then the label given, then the count."""


class Cost(msgspec.Struct, frozen=True, kw_only=True):
    """Totals over all of an arm's rows; the latency is that of one row."""

    calls: int | None = None
    usage: Usage = Usage()
    usd: float | None = None
    latency_median_s: float | None = None
    latency_p95_s: float | None = None


class Served(msgspec.Struct, frozen=True, kw_only=True):
    """What answered, in the server's own words."""

    models: tuple[str, ...] = ()
    identities: tuple[Identity, ...] = ()
    hardware: tuple[str, ...] = ()


class Replicates(msgspec.Struct, frozen=True, kw_only=True):
    """An arm's replicates, on the intersection. The arm's score is the mean of theirs."""

    n: int
    names: tuple[str, ...]
    scores: tuple[float, ...]
    """Empty where there is no score."""
    sd: float | None


class ArmReport(Estimate, frozen=True, kw_only=True):
    """`n`, `score` and `interval` are on the intersection."""

    status_counts: dict[str, int]
    """Of samples, so they add up to the manifest. A sample is ok where any repeat is."""
    n_ok: int
    n_retried: int = 0
    unknown_sample_ids: tuple[str, ...] = ()
    n_unknown_sample_ids: int = 0
    n_distinct_params: int = 0
    params: dict[str, Any] | None = None
    """The commonest set that was sent."""
    row_counts: dict[str, int] = {}
    """The statuses of rows, one for each repeat."""
    reasons: dict[str, int] = {}
    """The commonest reasons for a failure."""
    failure_kinds: dict[str, int] = {}
    """All failed rows, by the first words of their reasons, such as `HTTP 400`."""
    repeats: int = 1
    """The most that it has of one sample."""
    cost: Cost = Cost()
    served: Served = Served()
    labels: LabelMetrics | None = None
    steps: tuple[Estimate, ...] = ()
    """The score after each round of self_critique or edit in a chain, on the intersection."""
    endings: dict[str, int] = {}
    """Its conversations by how they ended: `done`, `turn_limit`, `tool_call` or `failed`."""
    cap_hit_rate: float | None = None
    tool_error_rate: float | None = None
    rank_interval: tuple[int, int] | None = None
    """With three or more arms: the best and the worst rank that the samples allow."""
    replicates: Replicates | None = None


class Rank(msgspec.Struct, frozen=True, kw_only=True):
    arm: str
    rank: int
    tied_with_best: bool
    """It could be the best: its `rank_interval` starts at 1."""


class Slice(View, frozen=True, kw_only=True):
    """The intersection's samples with one value in one column. It never decides a verdict."""

    column: str
    value: str
    exploratory: bool = True


class CurvePoint(Estimate, frozen=True, kw_only=True):
    arm: str
    step: int


class Amendment(msgspec.Struct, frozen=True, kw_only=True):
    changes: tuple[str, ...]
    """Each in words, such as `metric.margin: none to 0.05`."""
    conclusion_before: str
    verdicts_before: dict[str, Verdict] = {}


class SecondaryComparison(Comparison, frozen=True, kw_only=True):
    """With a guardrail that is `not_shown`, `samples_needed` is what would settle the guardrail."""

    guardrail: Guardrail | None = None
    ratio: float | None = None
    """Of the arm to the baseline, for latency, cost and tokens."""
    ratio_interval_90: Interval | None = None
    caveat: str | None = None
    """Why the guardrail is not met, where that is not for what the arm's answers show."""


class SecondaryReport(msgspec.Struct, frozen=True, kw_only=True):
    """Over the samples on which the baseline was measured. `protocol.secondary` has its rules."""

    arms: dict[str, Estimate] = {}
    comparisons: tuple[SecondaryComparison, ...] = ()
    scale: Scale | None = None
    note: str | None = None
    """What was left out, or why nothing could be shown, as where no cost was recorded."""


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    choose: str | None
    qualifies: tuple[str, ...] = ()
    why: str
    """The whole decision, in a sentence or a few."""


class Agreement(msgspec.Struct, frozen=True, kw_only=True):
    """The judge against people, on one arm's labelled outputs."""

    n: int
    agreement: float | None
    too_high: int
    too_low: int


class Corrected(View, frozen=True, kw_only=True):
    """The scores by people's labels. With `withheld` it has no arms or comparisons."""

    n_labelled: int
    agreement: float | None
    """The share of labelled outputs to which the judge gave the same score."""
    errors: dict[str, Agreement] = {}
    labels_needed: int | None = None
    """If inconclusive: about how many more labelled samples would settle it."""
    vouched: bool = False
    n_outdated: int = 0
    withheld: str | None = None
    """Why the labels cannot bear a correction."""


class Stopped(msgspec.Struct, frozen=True, kw_only=True):
    n: int
    of: int
    reason: str


class Holdout(msgspec.Struct, frozen=True, kw_only=True):
    """A look at the held-out part. Its intervals are 1 - `level` or wider, in place of 95%."""

    look: int
    level: float
    shown: bool = False
    """Its rows may be shown. Otherwise the report holds no sample's id or text."""

    @classmethod
    def at(cls, look: int, shown: bool = False) -> Self:
        """Make the record of look 1, 2 or 3."""
        return cls(look=look, level=LOOK_LEVELS[look - 1], shown=shown)


class Effect(msgspec.Struct, frozen=True, kw_only=True):
    """What one key of a grid does, on the intersection.

    A main effect is `level` less `first_level`, averaged over the other keys. An interaction is
    how much larger that is at `by_level` of `by_key` than at that key's first level.
    """

    kind: Literal["main", "interaction"]
    key: str
    level: str
    first_level: str
    by_key: str | None = None
    by_level: str | None = None
    difference: float
    interval: Interval | None
    p_value: float
    p_adjusted: float
    """After Holm's correction over the effects of this key, or of this pair of keys."""
    shown: bool
    """It is more than chance would give."""


class PartReport(msgspec.Struct, frozen=True, kw_only=True):
    """One check or criterion. An arm's rate is over the samples on which it was ruled."""

    name: str
    measure: str | None = None
    """The secondary measure whose part it is. None for the judge that decides."""
    arms: dict[str, Estimate]


class Raters(msgspec.Struct, frozen=True, kw_only=True):
    """Who gave the labels or the votes, and how far they agree."""

    names: tuple[str, ...]
    n_shared: int
    """How many outputs, or pairs of outputs, two or more of them rated."""
    alpha: float | None
    """Krippendorff's nominal alpha. None where nothing is shared, or all ratings are one."""


class Votes(View, frozen=True, kw_only=True):
    """People's win rates against the baseline, on the samples that were drawn for a vote."""

    raters: Raters
    withheld: str | None = None
    """Why the votes give no win rate. There are then no arms or comparisons."""


class LengthControl(msgspec.Struct, frozen=True, kw_only=True):
    """A pairwise judge's win rate for one arm, on the intersection."""

    ratio: float
    """The arm's length over the baseline's, as a geometric mean."""
    raw: Estimate
    controlled: Estimate
    """What the rate would be were the two replies equally long."""


class Change(msgspec.Struct, frozen=True):
    what: str
    before: str
    after: str


class Report(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    method: int | None = None
    """The version of the statistics. None in a report from before version 3."""
    conclusion: str
    decision: Decision | None = None
    level: ReportLevel
    findings: tuple[Finding, ...] = ()
    """The gravest first."""
    manifest: str
    n_manifest: int
    n_common: int
    n_groups: int | None = None
    """How many groups the samples fall into. None where each stands alone."""
    tries: int = 1
    """The comparisons against this baseline on these samples, up to this one's first run."""
    exploring: bool = False
    """A part of the samples is held out, and this run is on the rest. It chooses no arm."""
    holdout: Holdout | None = None
    confidence: float = 0.95
    """The level of a difference's `interval`, which is higher at a look."""
    confidence_90: float = 0.9
    """The level of its `interval_90`."""
    arms: dict[str, ArmReport]
    comparisons: tuple[Comparison, ...] = ()
    """Each arm against the baseline, on the intersection."""
    full_set: View = View()
    """Every sample, a failure given `worst_score`."""
    qualifying: Qualifying | None = None
    secondary: dict[str, SecondaryReport] = {}
    corrected: Corrected | None = None
    raters: Raters | None = None
    """Of the labels that give scores."""
    votes: Votes | None = None
    length_control: dict[str, LengthControl] = {}
    effects: tuple[Effect, ...] = ()
    parts: tuple[PartReport, ...] = ()
    tasks: dict[str, TaskReport] = {}
    """On the intersection."""
    stopped: Stopped | None = None
    scale: Scale | None = None
    """None where nothing was scored."""
    aggregate: str = "mean"
    """What a score is, as `metric.aggregate` names it. A pairwise judge's is a win_rate."""
    worst_score: float | None = None
    ranking: tuple[Rank, ...] = ()
    """With three or more arms, the best first."""
    curve: tuple[CurvePoint, ...] = ()
    breakdown: tuple[Slice, ...] = ()
    blind_spots: tuple[str, ...] = ()
    """The metric's own, and each waived control."""
    controls: ControlsReport | None = None
    other_controls: tuple[ControlsReport, ...] = ()
    """Of the later tasks' judges, and of the secondary ones."""
    judge_cost: Cost | None = None
    """Of a model judge's calls, those on its controls too."""
    user_cost: Cost | None = None
    """Of a simulated user's calls."""
    n_user_failed: int = 0
    """The samples that no arm is compared on, since the simulated user failed there."""
    answers: dict[str, Answers] = {}
    """In a study, for each arm that calls a model: when it did, and how much earlier runs made."""
    amendments: tuple[Amendment, ...] = ()
    changes: tuple[Change, ...] = ()
    """Only in a diff of two runs: what the arm's prompt and settings were, and became."""
    reviews: Reviews | None = None
    """None outside a study, where there is no ledger to hold them."""
    protocol: Protocol
    """Folded, so that its arms are those of `arms`."""
    excluded: dict[str, dict[str, str]] = {}
    """For each sample outside the intersection, the arms in which it is not ok, and its status."""

    @property
    def earlier_tries(self) -> int:
        """The tries that were made before this run's."""
        return max(self.tries - self.protocol.comparisons, 0)

    @property
    def sealed(self) -> bool:
        """Whether it is of held-out samples, none of which may be shown."""
        return self.holdout is not None and not self.holdout.shown
