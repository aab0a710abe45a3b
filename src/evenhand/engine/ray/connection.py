"""Joins a Ray cluster, or starts one on this machine that only this machine can reach."""

import logging
import os
import socket
import time
from contextlib import AbstractContextManager
from contextvars import copy_context
from threading import Thread
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from evenhand.config.calls import Executor
from evenhand.core.context import context
from evenhand.core.errors import InputError, Outage
from evenhand.engine.ray.installed import check_installed
from evenhand.models.backends.routes import is_loopback

HEAD_PATIENCE_S = 30

_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


def connect(executor: Executor) -> None:
    """Join the cluster, or start one on this machine.

    Once for a process, at whose end Ray lets go, and stops a cluster that it started.
    """
    check_installed(executor)
    prepare_environment(executor.address)
    import ray

    if ray.is_initialized():
        return
    if executor.address is None:
        with without_api_server():
            ray.init("local", include_dashboard=False, **_QUIET)
    else:
        _join(executor.address)
    head = ray.get_runtime_context().gcs_address
    Thread(target=copy_context().run, args=(_exit_when_lost, head), daemon=True).start()


def _join(address: str) -> None:
    import ray

    if address != "auto":
        _check_something_listens(address)
    try:
        ray.init(address, **_QUIET)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise Outage(
            f"executor.address: the Ray cluster at {address} cannot be joined: "
            f"{last_line(error.__cause__ or error)} "
            "Give the head's address, and run evenhand on one of the cluster's nodes: "
            "`ray start --address=HOST:PORT --num-cpus=0` makes this machine one."
        ) from None


def _exit_when_lost(head: str) -> None:
    """After a minute without its head, Ray ends the process with status 1, which for evenhand
    means a result with a warning. Its calls block until then, so no exception could get out."""
    import ray

    heard = time.monotonic()
    while ray.is_initialized():
        try:
            _check_something_listens(head)
            heard = time.monotonic()
        except Outage:
            if time.monotonic() - heard > HEAD_PATIENCE_S:
                context().warn(
                    f"The cluster's head at {head} is lost. Run again once it is back: "
                    "finished calls are kept."
                )
                os._exit(Outage.exit_code)
        time.sleep(2)


def prepare_environment(address: str | None) -> None:
    """Set the variables that Ray reads as it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray would otherwise try an address at which something else listens for many minutes.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    if address is None or is_loopback(f"//{address}"):
        # Despite its name, this is Ray's switch on every system for keeping to loopback.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def without_api_server() -> AbstractContextManager[object]:
    """Keep a cluster that we start from running Ray's API server.

    With reporting and the dashboard both off, a head's API server still starts Ray's usage
    module, which asks the clouds' metadata addresses where it is. No option leaves it out.
    """
    return mock.patch("ray._private.node.Node.start_api_server")


def last_line(error: BaseException) -> str:
    """Return the last line of an error as a sentence. Ray's errors end in their cause."""
    return (str(error).strip() or repr(error)).splitlines()[-1].strip().rstrip(".") + "."


def _check_something_listens(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or "/" in address:
        raise InputError(
            f'executor.address: "{address}" is not HOST:PORT. Give the address that '
            "`ray start --head` printed, or `auto` for the cluster that this machine is in."
        )
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise Outage(
            f"executor.address: nothing answers at {address} ({error.strerror or error}). Start "
            "the cluster or correct the address, and run again: finished calls are kept."
        ) from None
