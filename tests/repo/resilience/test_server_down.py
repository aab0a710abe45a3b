import time

import pytest

from support.faults import FAULTS, status
from support.project import Project
from support.scripted import Scripted
from support.sums import ARMS, FULL_SIZE, Adder, sums_study, wait_until

SAMPLES, DOWN_S = (2000, 60) if FULL_SIZE else (40, 0)
OF_THE_MOMENT = ("called_at", "latency_s", "attempts")


def outcome(project):
    rows = [row | dict.fromkeys(OF_THE_MOMENT) for arm in ARMS for row in project.results(arm)]
    return rows, project.report["comparisons"], project.report["conclusion"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project.copy(tmp_path_factory.mktemp("undisturbed") / "study")
    with Scripted(Adder()) as server:
        project.evenhand(*sums_study(project, server, SAMPLES)).exits(0)
    return outcome(project)


def keep_trying(project, run):
    """As a user would while the server is down. Returns how many runs were stopped."""
    back, runs = time.monotonic() + DOWN_S, 0
    while time.monotonic() < back:
        assert "is not serving" in project.evenhand(*run).exits(3).text
        runs += 1
    assert not list(project.root.glob("out/arms/*/results.jsonl"))
    assert not (project.root / "out/report").exists()
    return runs


@pytest.mark.slow
def test_a_server_that_goes_away_mid_run_changes_no_result(project, undisturbed):
    adder = Adder()

    def half(call):
        return adder(call) if len(adder.answers) < SAMPLES else FAULTS["stall"](call)

    with Scripted(half) as server:
        run = sums_study(project, server, SAMPLES)
        process = project.start("evenhand", *run)
        wait_until(lambda: len(server.calls) >= SAMPLES + 8, process)
    text, _ = process.communicate(timeout=120)
    assert process.returncode == 3, text
    assert "no connection" in text
    stopped = 1 + keep_trying(project, run)
    with Scripted(adder, port=server.port):
        project.evenhand(*run).exits(0)
    assert outcome(project) == undisturbed
    assert len(adder.answers) == 2 * SAMPLES
    print(f"{stopped} runs stopped, {len(adder.answers)} calls answered")


@pytest.mark.slow
def test_a_gateway_that_answers_502_mid_run_changes_no_result(project, undisturbed):
    adder = Adder()
    with Scripted(
        lambda call: adder(call) if len(adder.answers) < SAMPLES else status(502)
    ) as server:
        run = sums_study(project, server, SAMPLES)
        assert "HTTP 502" in project.evenhand(*run).exits(3).text
        stopped = 1 + keep_trying(project, run)
        server.script = adder
        project.evenhand(*run).exits(0)
    assert outcome(project) == undisturbed
    assert len(adder.answers) == 2 * SAMPLES
    print(f"{stopped} runs stopped, {len(adder.answers)} calls answered")
