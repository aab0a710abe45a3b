"""Defines the base class of every part of the config's schema."""

from pydantic import BaseModel, ConfigDict


class ConfigSection(BaseModel):
    """An unknown key is an error, and a number is never taken for text: `3.10` is not "3.1"."""

    # Every stage is a new process, so a validator is built only when it is first used.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
