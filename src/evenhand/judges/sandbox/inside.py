"""The program that runs in the sandbox: it sets the limits, runs the code, and says how it ended.

It is sent as text, so it imports only the standard library. Its job comes as JSON on standard
input. On the job's `pipe` it writes `started`, and then the job's `token` or what went wrong.
An exit status would prove nothing, since the code can choose its own.
"""

import json
import os
import resource
import site
import sys
from types import ModuleType
from typing import Any, NoReturn

_NEW_PROCESS = {"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"}


def main() -> None:
    """Run the job in a child. When this first process ends, the kernel ends all the others."""
    job = json.loads(sys.stdin.buffer.read())
    if child := os.fork():
        os._exit(min(abs(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])), 255))
    for name, wanted in job["limits"].items():
        kind = getattr(resource, name)
        hard = resource.getrlimit(kind)[1]
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        try:
            resource.setrlimit(kind, (most, most))
        except ValueError:  # macOS, where the limit on memory is kept from outside alone
            if sys.platform == "linux":
                raise
    sys.path += job["packages"]
    site.setquit()
    _run(job["sources"], job["pipe"], job["token"], job["may_fork"])


def _run(sources: list[list[str]], pipe: int, token: str, may_fork: bool) -> None:
    # The code may replace what the modules hold.
    write, leave, pid, own = os.write, os._exit, os.getpid, os.getpid()

    def end(message: str) -> NoReturn:
        if pid() == own:
            write(pipe, message.encode(errors="replace")[:2000])
        leave(0)

    def refuse_to_fork(event: str, _: object) -> None:
        if event in _NEW_PROCESS:
            end("it started another process")

    if not may_fork:
        sys.addaudithook(refuse_to_fork)
    module = sys.modules["__main__"] = ModuleType("__main__")
    write(pipe, b"started\n")
    try:
        for name, text, module_name in sources:
            module.__name__, sys.modules[module_name] = module_name, module
            exec(compile(text, name, "exec", dont_inherit=True), vars(module))
    except SystemExit as error:
        end(f"it exited before its end, with status {error.code or 0}")
    except BaseException as error:
        end(_described(error, {name: text for name, text, _ in sources}))
    end(token)


def _described(error: BaseException, texts: dict[str, str]) -> str:
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    place = ""
    trace: Any = error.__traceback__
    while trace:
        if (name := trace.tb_frame.f_code.co_filename) in texts and trace.tb_lineno:
            line = "".join(texts[name].split("\n")[trace.tb_lineno - 1 : trace.tb_lineno])
            place = f", in the {name} at: {line.strip()[:200]}"
        trace = trace.tb_next
    return f"{type(error).__name__}: {str(error)[:300]}".removesuffix(": ") + place


if __name__ == "__main__":
    main()
