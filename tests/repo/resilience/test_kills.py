import random
import signal
import time
from collections import Counter

import pytest

from support.faults import FAULTS
from support.scripted import Scripted
from support.sums import ARMS, FULL_SIZE, Adder, sums_study, wait_until

SAMPLES, KILLS, CONCURRENCY = (2000, 20, 32) if FULL_SIZE else (100, 2, 16)


def test_a_flaky_server_and_kills_lose_no_row_and_repeat_no_finished_call(project):
    draw, adder, faults = random.Random(0), Adder(), Counter()

    def flaky(call):
        if draw.random() >= 0.3:
            return adder(call)
        faults[fault := draw.choice(sorted(FAULTS))] += 1
        return FAULTS[fault](call)

    # As shares of the calls. Below 0 is start-up, and above 1 the stages that follow the calls.
    plan = random.Random(5)
    moments = sorted(plan.uniform(-0.15, 1.15) for _ in range(KILLS))

    def has_come(moment):
        if moment > 1:
            return (project.root / "out/arms" / ARMS[0]).exists()
        return len(set(adder.answers)) >= moment * 2 * SAMPLES

    with Scripted(flaky) as server:
        run = sums_study(project, server, SAMPLES)
        run += [f"calls.concurrency={CONCURRENCY}", "calls.timeout_s=1"]
        ends, answers_of_runs = [], []
        for moment in moments:
            with project.start("evenhand", *run) as process:
                wait_until(lambda moment=moment: has_come(moment), process)
                time.sleep(plan.uniform(0, 2 if moment < 0 else 0.3))
                process.kill()
                said = process.stdout.read()
            assert process.returncode != 3 or "is not serving" in said, said
            ends.append(process.returncode)
            answers_of_runs.append(adder.answers[sum(map(len, answers_of_runs)) :])
        # Three faults in a row on the call that tests the server stop a run, as they should.
        for _ in range(3):
            if "is not serving" not in (ran := project.evenhand(*run)).text:
                break
        ran.exits(0, 1)

    rows = {arm: project.results(arm) for arm in ARMS}
    for arm in ARMS:
        assert [row["sample_id"] for row in rows[arm]] == [f"q{n}" for n in range(SAMPLES)]
        answered = {n for name, n in adder.answers if name == arm}
        assert {n for n, row in enumerate(rows[arm]) if row["status"] == "ok"} <= answered
    statuses = Counter(row["status"] for arm in ARMS for row in rows[arm])
    assert statuses.keys() <= {"ok", "error", "timeout"}
    assert statuses["ok"] > 0.9 * 2 * SAMPLES

    later, lost = list(adder.answers), []
    for answers in answers_of_runs:
        later = later[len(answers) :]
        lost.append(len({name for name in answers if name[1] >= 3} & set(later)))
    assert max(lost) <= CONCURRENCY
    assert adder.repeated == sum(lost)
    print(
        f"{len(server.calls)} requests, faults {dict(faults)}, exits {ends}, "
        f"rows {dict(statuses)}, answered again after each kill {lost}, "
        f"smoke calls made again {len(adder.answers) - len(set(adder.answers)) - adder.repeated}"
    )


@pytest.mark.slow
def test_ctrl_c_a_second_run_and_emptied_lock_files_lose_nothing(project):
    adder, held = Adder(), []

    def script(call):
        if hanging and len(adder.answers) >= 40:
            held.append(call)
            return FAULTS["stall"](call)
        return adder(call)

    hanging = True
    with Scripted(script) as server:
        run = sums_study(project, server, 50)
        with project.start("evenhand", *run) as process:
            try:
                wait_until(lambda: len(held) == 8, process)
                assert "Another run is at work" in project.evenhand(*run).exits(3).text
                process.send_signal(signal.SIGINT)
                text, _ = process.communicate(timeout=120)
            finally:
                process.kill()
        assert process.returncode == 3
        assert text.endswith("Finished calls are kept, and the same command resumes.\n")
        assert "Traceback" not in text
        # As a kill would leave them, had it come while DVC was writing.
        project.write("dvc.lock", "")
        project.write(".dvc/tmp/rwlock", "")
        hanging = False
        project.evenhand(*run).exits(0)
    assert len(adder.answers) == 100
