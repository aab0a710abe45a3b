"""Defines the schema of a whole study."""

import operator
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from evenhand.config.application import APPLICATIONS
from evenhand.config.base import ConfigSection
from evenhand.config.calls import Calls, Executor
from evenhand.config.judge import Controls, Judge
from evenhand.config.measures import Measure, secondary_measures
from evenhand.config.model import Decoding, Model
from evenhand.config.replicates import Replicate
from evenhand.config.samples import Samples
from evenhand.config.secondary import Secondary
from evenhand.config.shots import Shots
from evenhand.config.strategy import Reader, StrategyConfig
from evenhand.config.tasks import InTask, Task
from evenhand.core.records.design import GROUP, Design
from evenhand.core.records.protocol import Aggregate

Mode = Literal["model_only", "end_to_end"]

_ONLY_IMAGES = ("openai_images", "none")


def _is_none(value: object) -> bool:
    """A key that is not in use is left out of every dump, so that it changes no hash."""
    return value is None


class Arm(ConfigSection):
    """An arm with the study's defaults filled in, or one replicate of an arm."""

    name: str
    model: Model
    decoding: Decoding = Decoding()
    prompt: str = "plain"
    """A template in conf/prompts/."""
    system: str | None = None
    """Another, sent as the system message."""
    strategy: StrategyConfig = StrategyConfig()
    extract: str | None = None
    """A regex. The answer is the first group of its last match."""
    repeat_of: str | None = None
    """The arm that this one runs again, with calls of its own, to show the noise floor."""
    step: int | None = None
    """The training step of a checkpoint."""
    checkout: str | None = Field(default=None, pattern=r"^([0-9a-f]{40,64}|\.)$")
    """Set by `--against`: the commit that has the arm's code and templates, or `.` for this one."""
    shots: Shots | None = Field(default=None, exclude_if=_is_none)
    """Worked examples, drawn for each sample."""
    choices_seed: int | None = Field(default=None, exclude_if=_is_none)
    """Shuffles the options of a multiple choice, alike for all arms."""
    replicate: Replicate | None = Field(default=None, exclude_if=_is_none)
    """Set by `replicates`: which replicate of which arm this is."""

    @property
    def whole_name(self) -> str:
        """The name under which it is reported, together with any other replicates."""
        return self.replicate.of if self.replicate else self.name

    @property
    def has_model(self) -> bool:
        """False for resize_only."""
        return self.model.provider != "none"

    @property
    def is_application(self) -> bool:
        return self.model.provider in APPLICATIONS

    @property
    def makes_images(self) -> bool:
        model = self.model
        asked = model.provider == "gemini" and self.decoding.size is not None
        return bool(asked or model.sizes or model.edits) or model.provider in _ONLY_IMAGES


class Unaligned(ConfigSection):
    arm: str
    """Its name, or `*` for all."""
    item: str
    """What could not be made equal."""
    note: str
    """Why, for the report."""
    favours: str | None = None
    """The arm that the difference is likely to help."""


class Metric(ConfigSection):
    aggregate: Aggregate = "mean"
    """How an arm's scores are summed up."""
    k: int | None = Field(default=None, gt=0)
    """For pass_at_k and pass_all_k."""
    margin: float | None = Field(default=None, gt=0)
    """The largest difference that does not matter."""
    breakdown: tuple[str, ...] = ()
    """Columns to split the scores by."""
    stop_early: bool = False
    """Call the samples in a seeded order, and stop at the first planned look that decides."""
    length_counts: bool = Field(default=False, exclude_if=operator.not_)
    """Let a pairwise judge's win stand even if it comes from the replies' lengths."""
    blind_spots: str | tuple[str, ...] | None = None
    """What the judge cannot see, for the report."""


class Failures(ConfigSection):
    max_retries: int = Field(default=2, ge=0)
    """After a server error or a timeout."""
    truncated: Literal["invalid_output", "score"] = "invalid_output"
    """An output that hit the token limit."""
    unparsable: Literal["invalid_output", "wrong"] = "invalid_output"
    """An output that holds no answer."""
    thinking_only: Literal["invalid_output", "score"] = "invalid_output"
    """Thinking with no answer after it."""
    refusals: str | None = "builtin"
    """The check for refusals in prose: `builtin`, a function's dotted path, or null."""


class Study(ConfigSection):
    name: str
    """Amendments are tracked by name, so a new one starts afresh."""
    home: str | None = Field(default=None, min_length=1, exclude=True)
    """The folder for the study's own dvc.yaml, params.yaml, dvc.lock and out/, such as
    studies/${name}."""
    own_keys: tuple[str, ...] = Field(default=(), exclude=True)
    """Top-level keys that are yours, for your own stages. evenhand does not read them."""
    question: str = ""
    """Heads the report."""
    mode: Mode = "model_only"
    """In `end_to_end`, resizing and the like count against an arm."""
    varies: tuple[str, ...] = ()
    """All that the arms may differ in."""
    unaligned: tuple[Unaligned, ...] = ()
    samples: Samples
    arms: tuple[Arm, ...]
    """The first is the baseline."""
    levels: dict[str, dict[str, str]] = Field(default_factory=dict, exclude=True)
    """Set by `grid`: the level of each of its keys, for each arm."""
    judge: Judge
    secondary: dict[str, Secondary] = Field(default_factory=dict)
    """Measures and guardrails beside the judge, by name."""
    tasks: dict[str, Task] = Field(default_factory=dict)
    """A suite, in place of one `samples`. Each holds what differs from the study's keys."""
    controls: Controls = Controls()
    metric: Metric = Metric()
    failures: Failures = Failures()
    calls: Calls = Calls()
    executor: Executor = Executor()

    @property
    def suite(self) -> dict[str, Task]:
        """A study with one `samples` is a suite of one task, which has no name."""
        if self.tasks:
            return self.tasks
        arms = {
            arm.name: InTask(
                prompt=arm.prompt,
                system=arm.system,
                extract=arm.extract,
                max_tokens=arm.decoding.max_tokens,
                shots=arm.shots,
            )
            for arm in self.arms
        }
        return {"": Task(samples=self.samples, judge=self.judge, controls=self.controls, arms=arms)}

    @property
    def replicates(self) -> dict[str, list[Arm]]:
        """Each arm as it is reported, with what runs for it: its replicates, or itself alone."""
        arms: dict[str, list[Arm]] = {}
        for arm in self.arms:
            arms.setdefault(arm.whole_name, []).append(arm)
        return arms

    @property
    def baselines(self) -> list[str]:
        """The names under which the baseline runs: one, or one for each of its replicates."""
        return [arm.name for arm in self.replicates[self.arms[0].whole_name]]

    @property
    def rivals(self) -> dict[str, str]:
        """For each arm that runs, the baseline's replicate that it is held against."""
        baselines = self.baselines
        return {
            arm.name: baselines[index % len(baselines)]
            for arms in self.replicates.values()
            for index, arm in enumerate(arms)
        }

    @property
    def shot_tables(self) -> dict[str, Samples]:
        """Each table that examples are drawn from, by the first place that names it."""
        tables: dict[str, Samples] = {}
        for name, task in self.suite.items():
            for arm, own in task.arms.items():
                if own.shots and own.shots.k and own.shots.names_a_table:
                    table = own.shots.table(task.samples)
                    key = f"tasks.{name}.shots" if name else "shots"
                    if table not in tables.values():
                        tables[f"arms.{arm}.{key}" if key in tables else key] = table
        return tables

    @property
    def design(self) -> Design:
        """The layout of its samples in tasks and groups."""
        cluster = self.samples.cluster
        if self.tasks:
            cluster = GROUP if any(task.samples.cluster for task in self.tasks.values()) else None
        return Design(tuple(self.tasks), cluster, self.metric.breakdown)

    @property
    def measures(self) -> list[Measure]:
        """The measure that decides each task, and then the secondary ones."""
        tasks: Mapping[str, Task | Study] = self.tasks or {"": self}
        deciding = [
            Measure(task=name, judge=one.judge, waive=one.controls.waive)
            for name, one in tasks.items()
        ]
        return deciding + secondary_measures(self.secondary, self.controls.waive)

    @property
    def judges(self) -> dict[str, Judge]:
        """Each measure's judge, by its key in the config."""
        return {measure.key: measure.judge for measure in self.measures if measure.judge}

    @property
    def all_judges(self) -> dict[str, Judge]:
        """Those, and the judges that the samples' checks name."""
        judges = self.judges
        return judges | {
            f"{key}.named.{name}": one
            for key, judge in judges.items()
            for name, one in judge.named.items()
        }

    @property
    def kept_columns(self) -> list[str]:
        """The columns that judges score by, which are kept from the arms as the reference is."""
        return self.with_sources(set().union(*(one.kept_columns for one in self.judges.values())))

    def with_sources(self, columns: set[str]) -> list[str]:
        """Return these columns, and any that `samples.columns` takes one of them out of."""
        renamings = (task.samples.columns for task in self.suite.values()) if columns else ()
        paths = [path for one in renamings for name, path in one.items() if name in columns]
        return sorted(columns | {path.partition(".")[0] for path in paths if "." in path})

    @property
    def guards_latency(self) -> bool:
        """Whether a guardrail compares the arms' latencies."""
        return any(one.measure == "latency" and one.max_ratio for one in self.secondary.values())

    @property
    def asks_a_judge(self) -> bool:
        """Whether any judge is a model."""
        return any(judge.asks_model for judge in self.judges.values())

    @property
    def judges_targets(self) -> list[str]:
        return sorted({target for judge in self.judges.values() for target in judge.targets})

    @property
    def targets(self) -> list[str]:
        """The dotted paths of all the user's own functions that it names."""
        named = [*self.judges_targets, self.failures.refusals or ""]
        named += [arm.model.target or "" for arm in self.arms]
        named += [target for arm in self.arms for target in arm.strategy.targets]
        return sorted({target for target in named if "." in target})


class Job(ConfigSection):
    """All that decides an arm's results, beside its prompts. It is frozen as job.json."""

    arm: Arm
    mode: Mode = "model_only"
    failures: Failures = Failures()
    digests: dict[str, str] = Field(default_factory=dict)
    """Of the local weights and the user's code that the arm runs, so that a change takes effect."""
    readers: dict[str, Reader] = Field(default_factory=dict, exclude_if=operator.not_)
    """Under `vote`: how each task's answers are read."""
