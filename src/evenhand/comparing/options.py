"""The options of a comparison, validated once. The command's flags have the same names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from evenhand.config.base import Section
from evenhand.config.calls import JUDGE_TIMEOUT_S
from evenhand.config.study import Failures
from evenhand.errors import InputError, suggest
from evenhand.records.judging import Direction
from evenhand.records.protocol import Aggregate
from evenhand.records.report import Requirement
from evenhand.tables import as_text

_OTHER_NAMES = {"judge_option": "judge_options"}


class Options(Section):
    question: str = ""
    varies: tuple[str, ...] = ()
    repeat_of: dict[str, str] = Field(default_factory=dict)
    judge: str | Callable[..., Any] | None = None
    judge_options: dict[str, Any] = Field(default_factory=dict)
    judge_timeout: float = Field(default=JUDGE_TIMEOUT_S, gt=0)
    waive: dict[str, str] = Field(default_factory=dict)
    extract: str | None = None
    arm_extract: dict[str, str] = Field(default_factory=dict)
    reference_extract: str | None = None
    score: str | None = None
    range: tuple[float, float] | None = None
    better: Direction | None = None
    unparsable: Literal["invalid_output", "wrong"] = "invalid_output"
    truncated: Literal["invalid_output", "score"] = "invalid_output"
    thinking_only: Literal["invalid_output", "score"] = "invalid_output"
    refusals: str = "builtin"
    require: Requirement | None = None
    aggregate: Aggregate | None = None
    k: int | None = Field(default=None, gt=0)
    tasks: str | None = Field(default=None, min_length=1)
    labels: Path | None = None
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
    """None leaves an option at its default."""
    given = {_OTHER_NAMES.get(name, name): value for name, value in given.items()}
    if given.get("require") == "not-worse" and given.get("margin") is None:
        raise InputError("--require not-worse needs --margin: the largest loss that you accept.")
    if str(given.get("aggregate")).startswith("pass_") != (given.get("k") is not None):
        raise InputError(
            "--k goes with --aggregate pass_at_k or pass_all_k, and says how many of a sample's "
            "repeats count. Give both, or neither."
        )
    for name in given.keys() - Options.model_fields.keys():
        raise InputError(f'There is no option "{name}". {suggest(name, Options.model_fields)}')
    try:
        return Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        message = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"--{flag} {problem['input']}: {message}.") from None
