"""Shortens the start of `evenhand run`, most of which is Hydra's work and the import of DVC."""

import gc
from collections.abc import Sequence
from importlib import import_module

from evenhand.config.ahead import start_composing
from evenhand.core.helper import start_helper
from evenhand.core.workspace import Workspace

_NEEDED = (
    *("evenhand.cli.app", "evenhand.repo.dvc.runner", "evenhand.repo.index"),
    *("dvc.repo.reproduce", "dvc.dvcfile", "dvc.scm", "networkx", "pyparsing"),
)


def head_start(arguments: Sequence[str]) -> None:
    """Have a second process compose the config of a run, while this one loads what a run needs.

    The arguments are not parsed yet. If other words turn out to be the overrides, the config is
    composed again.
    """
    conf = Workspace().conf
    if "--help" in arguments or not conf.is_dir():
        return
    start_helper()
    # Modules last as long as the process, so the collector would walk them for nothing.
    gc.disable()
    start_composing(conf, [one for one in arguments if "=" in one and not one.startswith("-")])
    for name in _NEEDED:
        import_module(name)
    gc.freeze()
    gc.enable()
