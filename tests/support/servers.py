"""Real Ollama and llama-server on the small model, each on a port of its own."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from evenhand.config.model import Model
from evenhand.config.yaml import read_yaml
from evenhand.models.backends.weights import gguf_path
from support.data import ROOT


def program(name):
    """Its path. Where it is not installed the test skips, except under .ci/run."""
    if path := shutil.which(name):
        return path
    if os.environ.get("EVENHAND_REQUIRE_TOOLS"):
        pytest.fail(f"{name} is not installed, and EVENHAND_REQUIRE_TOOLS allows no skip")
    pytest.skip(f"{name} is not installed; .ci/run shows how to get it")


def small_gguf(quantisation="F16"):
    model = read_yaml(ROOT / "conf/model/smollm2.yaml") | {"quantisation": quantisation}
    return gguf_path(Model(**model), ROOT)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def serving(command, ready_url, log, env=None):
    with log.open("wb") as file:
        process = subprocess.Popen(command, env=env, stdout=file, stderr=file, cwd=log.parent)
    try:
        deadline = time.monotonic() + 120
        while not _answers(ready_url):
            assert process.poll() is None, log.read_text(errors="replace")
            assert time.monotonic() < deadline, log.read_text(errors="replace")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code < 500
    except httpx.TransportError:
        return False


@contextmanager
def llama_server(folder):
    """Yields the base URL."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [program("llama-server"), "-m", small_gguf(), "--port", str(port), "-c", "2048"]
    with serving([*command, "--jinja", "-np", "2"], f"{url}/health", folder / "llama-server.log"):
        yield f"{url}/v1"


@contextmanager
def ollama(folder, **templates):
    """Yields the base URL. It has `smollm2`, and a model for each name and TEMPLATE given."""
    host, command = f"127.0.0.1:{free_port()}", program("ollama")
    own = {"OLLAMA_HOST": host, "OLLAMA_MODELS": str(folder / "models"), "HOME": str(folder)}
    env = {**os.environ, **own, "OLLAMA_NO_CLOUD": "1"}
    with serving([command, "serve"], f"http://{host}/api/version", folder / "ollama.log", env):
        for name, template in {"smollm2": None, **templates}.items():
            text = f"FROM {small_gguf()}\n" + (f'TEMPLATE """{template}"""\n' if template else "")
            (folder / "Modelfile").write_text(text, encoding="utf-8")
            create = [command, "create", name, "-f", folder / "Modelfile"]
            subprocess.run(create, env=env, check=True, capture_output=True)
        yield f"http://{host}"
