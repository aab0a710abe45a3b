"""Starts git."""

import subprocess
from collections.abc import Mapping
from pathlib import Path


def run_git(
    folder: Path, *arguments: str, given: bytes = b"", env: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[bytes]":
    """Run git in a folder with `given` as its input, and return the finished process."""
    return subprocess.run(
        ["git", *arguments], cwd=folder, input=given, env=env, capture_output=True, check=False
    )


def git(folder: Path, *arguments: str) -> str:
    """Run git, and return what it printed, or nothing where it failed."""
    ran = run_git(folder, *arguments)
    return "" if ran.returncode else ran.stdout.decode(errors="replace").removesuffix("\n")
