"""A real Ray cluster on loopback. Each node has a folder and a cache of its own.

Run as a script, this file is the process that holds the nodes.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [parent := psutil.Process(pid), *parent.children(recursive=True)]
    return []


def kill_family(pid):
    """As a power cut would: the process, and all that it started."""
    for member in family(pid):
        with suppress(psutil.NoSuchProcess):
            member.kill()


class Cluster:
    """Two nodes of one CPU each. The head also claims a GPU that it does not have."""

    def __enter__(self):
        # Short, since Ray keeps its sockets there.
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))
        self.env = {
            "RAY_TMPDIR": str(self.folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            cwd=self.folder,
            env=os.environ | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        try:
            self.address = self.process.stdout.readline().strip()
            assert self.address.startswith("127.0.0.1:")
            self.start_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        kill_family(self.process.pid)
        self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def overrides(self):
        return ["executor=ray", f"executor.address={self.address}"]

    def start_node(self):
        print(file=self.process.stdin, flush=True)
        self.node_id, pid = self.process.stdout.readline().split()
        self._node_pid = int(pid)

    def kill_node(self):
        kill_family(self._node_pid)


def _hold_nodes():
    """Starts the head, and then the second node anew for each line of input."""
    from evenhand.engine.ray.connection import prepare_environment, without_api_server

    prepare_environment(None)
    from ray import cluster_utils

    cluster, top = cluster_utils.Cluster(), Path.cwd()

    def add(name, **options):
        (home := top / name).mkdir(exist_ok=True)
        os.chdir(home)
        os.environ.update(EVENHAND_CACHE=str(home), HF_HOME=str(home), HF_HUB_OFFLINE="1")
        return cluster.add_node(num_cpus=1, dashboard_agent_listen_port=0, **options)

    notice_a_loss_soon = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
    with without_api_server():
        add("head", num_gpus=1, include_dashboard=False, _system_config=notice_a_loss_soon)
    print(cluster.address, flush=True)
    node = None
    for _ in sys.stdin:
        if node:
            cluster.remove_node(node, allow_graceful=False)
        node = add("node")
        print(node.node_id, node.all_processes["raylet"][0].process.pid, flush=True)


if __name__ == "__main__":
    _hold_nodes()
