"""Defines the keys for how calls are made. Changing them runs nothing again."""

from typing import Literal

from pydantic import Field

from evenhand.config.base import ConfigSection

JUDGE_TIMEOUT_S = 60.0


class Calls(ConfigSection):
    concurrency: int = Field(default=8, gt=0)
    """Calls at once, for each endpoint."""
    timeout_s: float = Field(default=600, gt=0)
    """For one whole reply."""
    judge_timeout_s: float = Field(default=JUDGE_TIMEOUT_S, gt=0)
    """For your own judge's code, on one reply."""
    requests_per_minute: float | None = Field(default=None, gt=0)
    """For each endpoint, retries included."""
    budget_usd: float | None = Field(default=None, ge=0)
    """The most that this study may pay, over all its runs."""


class Executor(ConfigSection):
    name: Literal["local", "ray"] = "local"
    """Where embedded models and judges run."""
    address: str | None = None
    """Ray's head as HOST:PORT, or `auto`. By default a cluster starts here."""
    workers: int | None = Field(default=None, gt=0)
    """By default, as many as there is room for."""
    cpus: float = Field(default=1, gt=0)
    """For each worker."""
    gpus: float = Field(default=0, ge=0)
    """For each worker."""
    wait_s: float = Field(default=120, gt=0)
    """The run stops when no worker is up for this long."""
