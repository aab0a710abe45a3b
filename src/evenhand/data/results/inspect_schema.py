"""The parts of an Inspect log that are read."""

from typing import Any

import msgspec


class Part(msgspec.Struct):
    type: str = "text"
    text: str = ""
    reasoning: str = ""
    image: str = ""
    audio: str = ""
    video: str = ""
    document: str = ""


class Turn(msgspec.Struct):
    role: str
    content: str | list[Part] = ""
    source: str | None = None

    @property
    def parts(self) -> list[Part]:
        return [Part(text=self.content)] if isinstance(self.content, str) else self.content


class Choice(msgspec.Struct):
    message: Turn
    stop_reason: str | None = None


class Tokens(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None


class Output(msgspec.Struct):
    model: str | None = None
    choices: list[Choice] = []
    time: float | None = None
    error: str | None = None


class Event(msgspec.Struct):
    event: str
    model: Any = None
    config: Any = None


class Mark(msgspec.Struct):
    value: Any = None


class Failure(msgspec.Struct):
    message: str = ""


class LoggedSample(msgspec.Struct):
    id: int | str
    input: str | list[Turn]
    epoch: int = 1
    target: str | list[str] = ""
    choices: list[str] | None = None
    messages: list[Turn] = []
    output: Output = msgspec.field(default_factory=Output)
    scores: dict[str, Mark] | None = None
    metadata: dict[str, Any] | None = None
    events: list[Event] = []
    model_usage: dict[str, Tokens] = {}
    started_at: str | None = None
    error: Failure | None = None
    attachments: dict[str, str] = {}


class Dataset(msgspec.Struct):
    sample_ids: list[int | str] | None = None


class InspectScorer(msgspec.Struct):
    name: str
    options: dict[str, Any] | None = None


class Settings(msgspec.Struct):
    epochs: int | None = None
    epochs_reducer: list[str] | None = None


class Spec(msgspec.Struct):
    model: str
    task: str = ""
    config: Settings = msgspec.field(default_factory=Settings)
    created: str | None = None
    model_base_url: str | None = None
    model_args: dict[str, Any] = {}
    """These two can hold a key, so they are only hashed."""
    dataset: Dataset = msgspec.field(default_factory=Dataset)
    model_generate_config: dict[str, Any] = {}
    scorers: list[InspectScorer] | None = None


class Solver(msgspec.Struct):
    solver: str


class InspectPlan(msgspec.Struct):
    steps: list[Solver] = []
    config: dict[str, Any] = {}


class Reduced(msgspec.Struct):
    sample_id: int | str | None = None
    value: Any = None


class Reduction(msgspec.Struct):
    scorer: str
    reducer: str | None = None
    samples: list[Reduced] = []


class InspectSummary(msgspec.Struct):
    """One scorer's metrics under one reducer."""

    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, Mark] = {}


class Results(msgspec.Struct):
    scores: list[InspectSummary] = []


class Log(msgspec.Struct):
    """In an .eval archive, the samples and reductions are members of their own."""

    eval: Spec
    plan: InspectPlan = msgspec.field(default_factory=InspectPlan)
    samples: list[LoggedSample] | None = None
    results: Results | None = None
    reductions: list[Reduction] | None = None
