"""The helper is forked, so each test runs in a new process."""

import signal
import subprocess
import sys
import textwrap

import psutil

START = """
import os, pathlib, time
from evenhand.core.helper import meanwhile, preload, start_helper

def fails_elsewhere():
    if os.getpid() != OURS:
        os._exit(9)
    return "done here"

def never_ends():
    print(os.getpid(), flush=True)
    time.sleep(60)

OURS = os.getpid()
start_helper()
"""


def started(code):
    command = [sys.executable, "-c", START + textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def printed(code):
    out, errors = started(code).communicate(timeout=60)
    assert errors == ""
    return out.splitlines()


def test_work_is_done_in_another_process_and_results_can_be_taken_in_any_order():
    assert printed("""
        preload("colorsys")
        first, second = meanwhile(os.getpid), meanwhile(os.getppid)
        print(second() == OURS, first() != OURS, "colorsys" in __import__("sys").modules)
    """) == ["True True False"]


def test_where_the_helper_dies_the_work_and_all_later_work_is_done_here():
    assert printed("""
        print(meanwhile(fails_elsewhere)())
        print(meanwhile(os.getpid)() == OURS)
    """) == ["done here", "True"]


def test_an_error_is_raised_once_and_as_it_would_be_with_no_helper():
    assert printed("""
        try:
            meanwhile(pathlib.Path("no such file").read_text)()
        except FileNotFoundError as error:
            print(error.filename)
    """) == ["no such file"]


def test_a_command_that_is_killed_leaves_no_helper_at_work():
    with started("meanwhile(never_ends)()") as command:
        helper = psutil.Process(int(command.stdout.readline()))
        command.kill()
        command.communicate(timeout=30)  # The helper holds these pipes open until it ends.
    assert not psutil.wait_procs([helper], 5)[1] or helper.status() == psutil.STATUS_ZOMBIE


def test_after_an_interrupt_the_helper_has_stopped_before_the_command_tidies_up():
    code = """
        try:
            meanwhile(never_ends)()
        except KeyboardInterrupt:
            print(__import__("psutil").Process().children())
    """
    with started(
        "__import__('signal').signal(2, __import__('signal').default_int_handler)"
        + textwrap.dedent(code)
    ) as command:
        command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert command.communicate(timeout=30)[0] == "[]\n"
