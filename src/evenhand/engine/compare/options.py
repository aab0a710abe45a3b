"""Defines the options of a comparison. The command's flags have the same names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt, ValidationError, field_validator

from evenhand.config.base import ConfigSection
from evenhand.config.calls import JUDGE_TIMEOUT_S
from evenhand.config.extract import first_match
from evenhand.config.judge import Judge
from evenhand.config.secondary import Secondary
from evenhand.config.study import Failures
from evenhand.core.errors import InputError, suggest
from evenhand.core.records.judging import Direction
from evenhand.core.records.protocol import Aggregate
from evenhand.core.records.report import Requirement
from evenhand.data.tables import as_text


class SecondaryOption(Secondary):
    judge: Judge | Callable[..., Any] | None = None  # type: ignore[assignment]
    """From Python, it may be a function."""


class Options(ConfigSection):
    question: str = ""
    varies: tuple[str, ...] = ()
    repeat_of: dict[str, str] = Field(default_factory=dict)
    judge: str | Callable[..., Any] | None = None
    judge_options: dict[str, Any] = Field(default_factory=dict)
    task_judges: dict[str, str | Judge | Callable[..., Any]] = Field(default_factory=dict)
    judge_timeout: float = Field(default=JUDGE_TIMEOUT_S, gt=0)
    waive: dict[str, str] = Field(default_factory=dict)
    extract: str | None = None
    extract_match: Literal["first", "last"] = "last"
    arm_extract: dict[str, str] = Field(default_factory=dict)
    reference_extract: str | None = None
    last_turn: Literal["reference"] | None = None
    score: str | None = None
    range: tuple[float, float] | None = None
    better: Direction | None = None
    unparsable: Literal["invalid_output", "wrong"] = "invalid_output"
    truncated: Literal["invalid_output", "score"] = "invalid_output"
    thinking_only: Literal["invalid_output", "score"] = "invalid_output"
    refusals: str = "builtin"
    secondary: dict[str, SecondaryOption] = Field(default_factory=dict)

    fresh: bool = False
    budget_usd: float | None = Field(default=None, ge=0)
    concurrency: int = Field(default=8, gt=0)
    require: Requirement | None = None
    aggregate: Aggregate | None = None
    k: int | None = Field(default=None, gt=0)
    tasks: str | None = Field(default=None, min_length=1)
    labels: Path | None = None
    looks: tuple[PositiveInt, ...] = ()
    tries: int = Field(default=1, gt=0, le=1_000_000)
    replicates: str | None = Field(default=None, min_length=1)
    shared_replicates: str | None = Field(default=None, min_length=1)
    length_counts: bool = False
    margin: float | None = Field(default=None, gt=0)
    cluster: str | None = None
    breakdown: tuple[str, ...] = ()
    base_dir: str | None = None
    # In these, `samples:`, `results:`, `labels:` or `ARM:` first says which files it is for.
    columns: dict[str, str] = Field(default_factory=dict)
    where: dict[str, str] = Field(default_factory=dict)
    encoding: tuple[str, ...] = ()
    sheet: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()

    @field_validator("varies", "breakdown", "encoding", "sheet", "rows", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("where", mode="before")
    @classmethod
    def _as_cells(cls, pairs: object) -> object:
        if not isinstance(pairs, Mapping):
            return pairs
        return {key: as_text(cell) for key, cell in pairs.items()}

    @field_validator("range")
    @classmethod
    def _rises(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("give the low end first, and the direction with --better")
        return ends

    def extract_of(self, arm: str) -> str | None:
        """Return the pattern that takes an arm's answer out.

        An empty one leaves its outputs whole.
        """
        pattern = self.arm_extract.get(arm, self.extract) or None
        return first_match(pattern) if pattern and self.extract_match == "first" else pattern

    @property
    def failures(self) -> Failures:
        refusals = None if self.refusals in ("none", "null") else self.refusals
        return Failures(
            truncated=self.truncated,
            unparsable=self.unparsable,
            thinking_only=self.thinking_only,
            refusals=refusals,
        )

    @property
    def grouping(self) -> tuple[str, ...]:
        """The samples' columns that the analysis reads."""
        return (*([self.cluster] if self.cluster else []), *self.breakdown)


def parse_options(given: Mapping[str, Any]) -> Options:
    """Validate a comparison's options. None leaves an option at its default."""

    if given.get("require") == "not-worse" and given.get("margin") is None:
        raise InputError("--require not-worse needs --margin: the largest loss that you accept.")
    if str(given.get("aggregate")).startswith("pass_") != (given.get("k") is not None):
        raise InputError(
            "--k goes with --aggregate pass_at_k or pass_all_k, and says how many of a sample's "
            "repeats count. Give both, or neither."
        )
    if given.get("extract_match") == "first" and not (
        given.get("extract") or given.get("arm_extract")
    ):
        raise InputError(
            "--extract-match says which match of --extract counts. Give --extract too."
        )
    if given.get("task_judges") and not given.get("tasks"):
        raise InputError("--task-judge is for a suite. Name its column of tasks with --tasks.")
    if given.get("replicates") and given.get("shared_replicates"):
        raise InputError(
            "Give --replicates or --shared-replicates, and not both. Where each seed was run with "
            "one wording, the same in every arm, give --shared-replicates with that column."
        )
    for name in given.keys() - Options.model_fields.keys():
        raise InputError(f'There is no option "{name}". {suggest(name, Options.model_fields)}')
    try:
        return Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        message = problem["msg"].removeprefix("Value error, ")
        if flag != "secondary":
            raise InputError(f"--{flag} {problem['input']}: {message}.") from None
        # Not its value, in which a model's key may have been typed.
        place = [str(part) for part in problem["loc"][1:3]]
        if problem["type"] == "extra_forbidden":
            message = f"there is no such key. {suggest(place[-1], SecondaryOption.model_fields)}"
        elif problem["type"] in ("model_type", "dict_type"):
            message = "give keys and values, as in slow={measure: latency, max_ratio: 1.2}"
        stop = "" if message.endswith(("?", ".")) else "."
        raise InputError(f"--secondary {'.'.join(place)}: {message}{stop}") from None
