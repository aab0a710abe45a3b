"""The `evenhand` command. It exits 0 for OK, 1 for a warning, 2 for critical, and else 3."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from evenhand.cli.terminal import Terminal, complain
from evenhand.core.context import using
from evenhand.core.deadlines import exit_if_work_was_left
from evenhand.core.errors import EvenhandError
from evenhand.core.files import allow_many_open_files


def main() -> None:
    """Run the command that the process was started with, and exit with its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Most of what a run allocates is imported modules, which the collector would walk many times.
    gc.set_threshold(250_000, 20, 100)
    allow_many_open_files()
    code = execute(sys.argv[1:], is_new_process=True)
    exit_if_work_was_left(code)
    gc.freeze()
    sys.exit(code)


def execute(arguments: Sequence[str], is_new_process: bool = False) -> int:
    """Run a command, print any error as a message, and return the exit code."""
    try:
        with using(Terminal()):
            if len(arguments) in (2, 3) and arguments[0] == "stage":
                # DVC starts a process for each stage, and typer would add to every one.
                from evenhand.cli.stage import stage

                return stage(*arguments[1:])
            if is_new_process and arguments and arguments[0] == "run":
                from evenhand.cli.head_start import head_start

                head_start(arguments[1:])
            from evenhand.cli.app import invoke

            return invoke(arguments)
    except EvenhandError as error:
        complain(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        complain("Interrupted. Finished calls are kept, and the same command resumes.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        complain(f"{where}{error.strerror or error}. Put that right and run again.")
    except Exception:
        import traceback

        complain(f"{traceback.format_exc()}This is a fault in evenhand. Please report it.")
    return EvenhandError.exit_code
