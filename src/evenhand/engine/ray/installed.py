"""Checks that Ray is installed, without importing it."""

from importlib.util import find_spec

from evenhand.config.calls import Executor
from evenhand.core.errors import InputError


def check_installed(executor: Executor) -> None:
    """Stop where the executor is Ray and Ray is not installed."""
    if executor.name == "ray" and find_spec("ray") is None:
        raise InputError(
            "executor=ray needs Ray, which is not installed. Install it here and on every node: "
            "pip install 'evenhand[ray]', or in a copy of the template, pip install -e '.[ray]'."
        )
