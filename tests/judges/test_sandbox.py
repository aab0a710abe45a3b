"""What a model's code cannot do. It is tried only on what these tests set up themselves."""

import os
import shutil
import uuid

import psutil
import pytest

from evenhand.core.errors import InputError, Outage
from evenhand.judges.sandbox import Limits, run_python
from support.judging import needs_sandbox
from support.scripted import Scripted

pytestmark = needs_sandbox

UNGUARDED = Limits(sandboxed=False)


def only_without_a_sandbox(code):
    """The same code must work outside, or its failure would show nothing."""
    inside = run_python(code)
    assert inside.failure, inside.output
    assert run_python(code, UNGUARDED).failure is None
    return inside


def test_code_runs_with_the_installed_packages_and_a_folder_of_its_own():
    code = "import msgspec, os\nopen('a', 'w').write('é')\nprint(os.listdir(), open('a').read())"
    assert run_python(code) == (None, "['a'] é\n")
    assert run_python("import os\nprint(os.listdir(), os.getuid() > 0)") == (None, "[] True\n")


def test_it_cannot_read_a_file_of_the_study(tmp_path, monkeypatch):
    (secret := tmp_path / "samples.csv").write_text("private")
    monkeypatch.chdir(tmp_path)
    for path in (secret, __file__):
        assert "FileNotFound" in only_without_a_sandbox(f"open({str(path)!r}).read()").failure


def test_it_sees_no_variable_of_the_users(monkeypatch):
    monkeypatch.setenv("DESK_API_KEY", "a-key-made-up-for-this-test")
    code = "import os\nprint(os.environ, open('/proc/1/environ').read())"
    ran = run_python(code)
    assert ran.failure is None and "PYTHONHASHSEED" in ran.output
    assert (
        "made-up" not in ran.output + run_python("import os\nprint(os.environ)", UNGUARDED).output
    )


def test_it_cannot_write_outside_its_folder(tmp_path):
    target = tmp_path / "left.txt"
    run_python(f"import os\nos.makedirs({str(tmp_path)!r})\nopen({str(target)!r}, 'w')")
    assert not target.exists()
    for folder in ("/", "/packages/0/", "/dev/"):
        assert "Read-only" in run_python(f"open('{folder}left.txt', 'w')").failure


def test_it_cannot_reach_a_loopback_server():
    with Scripted(lambda call: "") as server:
        port = server.url.rpartition(":")[2]
        code = f"import socket\nsocket.create_connection(('127.0.0.1', {port}), 5).close()"
        assert "ConnectionRefused" in only_without_a_sandbox(code).failure


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("while True: pass", "ran for over 0.3 seconds"),
        ("import os, time\nos.closerange(0, 64)\ntime.sleep(60)", "ran for over 0.3 seconds"),
        ("import os\nos._exit(0)", "exited before its end, with status 0"),
        ("exit()", "exited before its end, with status 0"),
        ("import os\nos.fork()", "started another process"),
    ],
)
def test_code_that_hangs_forks_or_leaves_early_has_failed(code, why):
    assert why in run_python(code, Limits(timeout_s=0.3 if "over" in why else 10)).failure


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("held = bytearray(2**31)", "ran out of memory"),
        ("for n in range(9): open(str(n), 'wb', 0).write(bytes(2**24))", "No space left"),
        ("for _ in range(99): print('x' * 10**5)", "printed over 4 MB"),
    ],
)
def test_code_that_fills_memory_disk_or_output_has_failed(code, why):
    ran = run_python(code)
    assert why in ran.failure and len(ran.output) < 17_000


def test_threads_are_no_processes():
    code = "from concurrent.futures import ThreadPoolExecutor as Pool\nPool(4).submit(int).result()"
    assert run_python(code).failure is None


FORKS = """
import os, time
for _ in range({times}):
    if not os.fork():
        os.setsid()
        open("/proc/self/comm", "w", 1).write("{name}\\n")
        time.sleep(30)
        os._exit(0)
time.sleep({wait})
"""


@pytest.mark.parametrize(
    ("times", "wait", "fails"), [(2, 0.1, False), (2, 30, True), (6, 30, True), (80, 0, True)]
)
def test_processes_are_limited_even_for_root_and_none_is_left(times, wait, fails):
    name = uuid.uuid4().hex[:12]
    limits = Limits(timeout_s=0.5 if wait > 1 else 10, processes=4)
    ran = run_python(FORKS.format(times=times, name=name, wait=wait), limits)
    assert bool(ran.failure) == fails
    assert not [one for one in psutil.process_iter(["name"]) if name in (one.info["name"] or "")]


def test_with_no_sandbox_it_stops_unless_told_to_do_without(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="sandbox: none"):
        run_python("pass")
    assert run_python("print(1)", UNGUARDED) == (None, "1\n")


def test_a_sandbox_that_cannot_start_is_an_outage(monkeypatch, tmp_path):
    (broken := tmp_path / "bin" / "bwrap").parent.mkdir()
    broken.write_text(f"#!{shutil.which('sh')}\necho 'bwrap: no user namespaces' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{broken.parent}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(Outage, match="cannot start: bwrap: no user namespaces"):
        run_python("pass")
