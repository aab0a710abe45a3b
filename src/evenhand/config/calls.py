"""How calls are made. None of it is part of the protocol, so changing it runs nothing again."""

from typing import Literal

from pydantic import Field

from evenhand.config.base import Section

JUDGE_TIMEOUT_S = 60.0


class Calls(Section):
    concurrency: int = Field(default=8, gt=0)
    timeout_s: float = Field(default=600, gt=0)
    judge_timeout_s: float = Field(default=JUDGE_TIMEOUT_S, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    budget_usd: float | None = Field(default=None, ge=0)


class Executor(Section):
    name: Literal["local", "ray"] = "local"
    address: str | None = None
    workers: int | None = Field(default=None, gt=0)
    cpus: float = Field(default=1, gt=0)
    gpus: float = Field(default=0, ge=0)
    wait_s: float = Field(default=120, gt=0)
