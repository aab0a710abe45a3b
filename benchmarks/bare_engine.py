"""A study's frozen prompts through the embedded engine, with none of evenhand's calling around it.

    python benchmarks/bare_engine.py      # in the folder of a study that has been run

It prints the seconds from loading the weights to the last reply. benchmarks/peers.py calls it.
"""

import asyncio
import time

from evenhand.config.model import Model
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.frozen import frozen_arm
from evenhand.models.backends.base import Call
from evenhand.models.backends.llama_engine import Engine
from evenhand.models.backends.weights import gguf_path
from evenhand.repo.params import load_study


async def send_all(model: Model, calls: list[Call]) -> None:
    engine, path = Engine(), gguf_path(model, Workspace().root)
    for call in calls:
        delivery = await engine.send(path, model, *call.body, 600)
        assert delivery.reply.status == 200
    await engine.close()


def main() -> None:
    workspace = Workspace()
    study = load_study(workspace)
    arms = [frozen_arm(workspace, study, arm) for arm in study.arms]
    by_arm = []
    for arm in arms:
        backend, strategy = arm.backend(), arm.strategy()
        by_arm.append([backend.call(strategy.first_request(one, 0)) for one in arm.prompts()])
    calls = [call for calls in zip(*by_arm, strict=True) for call in calls]
    start = time.perf_counter()
    asyncio.run(send_all(study.arms[0].model, calls))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
