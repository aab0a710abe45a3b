"""How often `--require-no-drift` raises the alarm between two runs of an unchanged, noisy model.

    python benchmarks/drift.py [PAIRS]

Each sample has its own chance of being right, which is the same in both runs.
"""

import random
import sys

from evenhand.claims.drift import arm_drifts
from evenhand.claims.evidence import EvidenceRow
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import ArmProtocol, Protocol


def false_alarms(samples: int, arms: int, pairs: int) -> int:
    rng = random.Random(samples * 10 + arms)
    names = [f"arm-{number}" for number in range(arms)]
    chances = {(arm, f"s{number}"): rng.random() for arm in names for number in range(samples)}
    protocol = Protocol(
        run_id="",
        name="noise",
        manifest_digest="",
        n_samples=samples,
        arms=tuple(ArmProtocol(name=name) for name in names),
        judge=JudgeInfo("exact"),
    )

    def run() -> list[EvidenceRow]:
        return [
            EvidenceRow(arm=arm, sample_id=name, status="ok", score=float(rng.random() < chance))
            for (arm, name), chance in chances.items()
        ]

    drifts = (arm_drifts(protocol, run(), run()).values() for _ in range(pairs))
    return sum(any(arm.drifted for arm in drift) for drift in drifts)


if __name__ == "__main__":
    pairs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for samples, arms in ((100, 2), (30, 1)):
        alarms = false_alarms(samples, arms, pairs)
        print(f"{samples} samples, {arms} arms: {alarms} alarms in {pairs} pairs", flush=True)
