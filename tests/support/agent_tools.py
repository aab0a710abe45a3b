"""A study's own tools, good and bad."""

import asyncio
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

everyone = threading.Barrier(1)


def typed(words: list[str], order: Literal["up", "down"] = "up", most: int | None = None):
    """Sort words.

    It has a second paragraph.
    """
    return {"sorted": sorted(words, reverse=order == "down")[:most]}


def sizes(paths: list[Path], also: Path = Path("note.txt")):
    """The sizes of files."""
    return [path.stat().st_size for path in (*paths, also)]


def where(folder: Path):
    """Where the folder is."""
    return {"here": folder / "x", "above": folder.parent}


async def later(n: int):
    """Nothing, in time."""


def flood():
    """Much text."""
    return "\ud800" + "x" * 50_000


def crashes():
    """Needs what is not installed."""
    raise ModuleNotFoundError("No module named 'pdf_reader'")


def exits():
    """Ends the process."""
    sys.exit(4)


def meet():
    """Returns only once every episode is inside it."""
    everyone.wait(30)


def waits():
    """Waits for ever."""
    threading.Event().wait()


stopped = threading.Event()


def spins():
    """Works for ever, and notes when it is stopped."""
    try:
        while True:
            time.sleep(0.01)
    finally:
        stopped.set()


async def awaits():
    """Awaits for ever, and notes when it is stopped."""
    try:
        await asyncio.Event().wait()
    finally:
        stopped.set()


async def blocks():
    """Blocks its event loop for ever."""
    waits()


async def awaits_a_thread():
    """Awaits a thread that never ends."""
    await asyncio.to_thread(waits)


def waits_in_a_pool():
    """Waits for a pool, whose threads Python joins before it exits."""
    with ThreadPoolExecutor() as pool:
        pool.submit(waits).result()


def runs_a_program():
    """Waits for a program that holds the command's output open."""
    subprocess.run([sys.executable, "-c", "import time; time.sleep(900)"], check=True)


def read_for_ever(path: Path):
    """Never gets to the end of a file."""
    waits()


def read_pdf(path: Path):
    """The text of a PDF."""
    return " ".join(re.findall(r"\((.*)\) Tj", path.read_text(encoding="ascii")))


def read_raw(path: Path):
    """Any file, as if it were text."""
    return path.read_bytes()


def read_scan(path: Path):
    """Finds no text."""
    return ""


def read_politely(path: str):
    """Returns its error."""
    return f"Error: {path} is of an unsupported type"


def delete(path: Path):
    """Deletes a file."""
    path.unlink()


def undocumented(n: int):
    return n


def untyped(n):
    """Has no types."""


def starred(*n: int):
    """Has no names."""


@dataclass
class Point:
    x: int


def nested(point: Point):
    """Takes a class."""
