import gc
import signal
import sys

import pytest
from hypothesis import settings

from evenhand.cli import execute
from evenhand.cli.terminal import Terminal
from evenhand.core.context import using
from evenhand.models.calls import endpoint
from support.comparing import Command
from support.project import Project, Ran
from support.scripted import Scripted
from support.studies import on_server, reader

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A job in the background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # As the command does: most objects are modules, which the collector would walk many times.
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)


@pytest.fixture
def project(tmp_path):
    return Project.copy(tmp_path / "study")


@pytest.fixture
def server():
    with Scripted(reader) as scripted:
        yield scripted


@pytest.fixture
def study(project, server):
    """The shipped study, cut to 30 samples, on the scripted `server`."""
    return on_server(project, server)


@pytest.fixture
def enter(monkeypatch, capsys):
    """Goes into a project, and gives a function that runs a command there inside this process."""

    def run(*arguments):
        code = execute(arguments)
        return Ran(code, "".join(capsys.readouterr()))

    def go(project):
        monkeypatch.chdir(project.root)
        monkeypatch.setattr("sys.path", list(sys.path))
        monkeypatch.setenv("PATH", project.env["PATH"])
        return run

    return go


@pytest.fixture
def here(study, enter):
    """Runs a command in `study` inside this process, which is much quicker than starting one."""
    return enter(study)


@pytest.fixture
def compare(tmp_path, capsys):
    return Command("compare", tmp_path, capsys)


@pytest.fixture
def intersect(tmp_path, capsys):
    return Command("intersect", tmp_path, capsys)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.delenv("EVENHAND_JOURNAL", raising=False)


@pytest.fixture(autouse=True)
def terminal():
    with using(Terminal()):
        yield


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_WAIT_S", 0.002)
