"""A study of sums on a Scripted server, for runs that are disturbed."""

import os
import re
import time
from collections import Counter

FULL_SIZE = bool(os.environ.get("EVENHAND_FULL_SIZE"))
"""Set it to run tests/repo/resilience at the sizes that docs/method.md reports."""

ARMS = ("zero-shot", "few-shot")


def sums_study(project, server, samples, **model):
    """Writes the samples and the model file. Returns the words after `evenhand`."""
    rows = (
        {"sample_id": f"q{n}", "prompt": f"{n} + 7?", "reference": n + 7} for n in range(samples)
    )
    project.write_rows("data/samples.jsonl", rows)
    project.add_model("sums", server, **model)
    return ["run", "model=sums"]


def name_of(call):
    """Which arm's call it is, and for which sample."""
    return ARMS[len(call.body["messages"]) > 1], int(re.findall(r"(\d+) \+ 7", call.text)[-1])


class Adder:
    """A script that is right on most samples, and counts its answers."""

    def __init__(self):
        self.answers = []

    def __call__(self, call):
        arm, n = name_of(call)
        self.answers.append((arm, n))
        return str(n + 7 + (n % (3 if arm == ARMS[0] else 5) == 0))

    @property
    def repeated(self):
        """Answers beyond the first to each call. Smoke calls may be made again to test a server."""
        return sum(count - 1 for (_, n), count in Counter(self.answers).items() if n >= 3)


def wait_until(happened, process):
    """Or until the process ends."""
    deadline = time.monotonic() + 600
    while not happened() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.005)
