"""Drives DVC from this process."""

import logging
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.git import run_git
from evenhand.core.workspace import Workspace
from evenhand.engine.pipeline import Deferred, RunStage
from evenhand.repo.dvc.folder_hashes import FolderHashes, hashing_folders_once
from evenhand.repo.dvc.locks import discard_emptied_locks, locking_once
from evenhand.repo.dvc.own_stages import is_ours, pipelines_with_own_stages
from evenhand.repo.dvc.pointers import check_is_not_stale, note_agreement
from evenhand.repo.dvc.yaml_files import careful_yaml
from evenhand.repo.git import ensure_git


class DvcPipeline:
    """DVC decides what is stale, and caches and locks the outputs, just as under `dvc repro`.

    Our own stages are called directly where DVC would start a shell, which saves a second or so
    of imports for each, and keeps their errors and exit codes whole.
    """

    def __init__(self, workspace: Workspace, run_stage: RunStage) -> None:
        from dvc.repo import Repo

        root, self._file = workspace.root, workspace.pipeline
        if not (root / "dvc.yaml").is_file() or not (root / ".dvc").is_dir():
            raise InputError("There is no dvc.yaml and .dvc here. Start with `evenhand init DIR`.")
        ensure_git(root)
        discard_emptied_locks(root)
        self._has_own_stages = bool(pipelines_with_own_stages(root))
        put_own_programs_on_path()
        logging.getLogger("dvc").setLevel(logging.ERROR)
        self._run_stage = run_stage
        self._hashes: FolderHashes = {}
        with _explained():
            self._repo = Repo(str(root))

    def reproduce(self, *targets: str, alone: bool = False, force: bool = False) -> None:
        """Have DVC run the stages that are due, in this process.

        `alone` leaves out what the targets depend on, and goes on past a deferred one.
        """
        self._reproduce([f"{self._file}:{one}" for one in targets] or self._whole, alone, force)

    def build_inputs(self, *paths: Path) -> bool:
        """Run the stages that make these paths, or else the study's inputs. Say if any ran."""
        if not self._has_own_stages:
            return False
        with _explained(), careful_yaml():
            graph = self._repo.index.graph
        ours = set(filter(self._is_ours, graph))
        needed = _makers_of(graph, paths) if paths else {up for one in ours for up in graph[one]}
        before = (one for one in needed if one.cmd and ours.isdisjoint(_with_upstream(graph, one)))
        targets = sorted(one.addressing for one in before)
        return bool(targets and self._reproduce(targets))

    @cached_property
    def _whole(self) -> list[str]:
        """The study's dvc.yaml, less any stage of the user's that would run another study."""
        if not self._has_own_stages:
            return [str(self._file)]
        with _explained(), careful_yaml():
            graph = self._repo.index.graph
        read = {up for one in filter(self._is_ours, graph) for up in _with_upstream(graph, one)}
        others = set(filter(_is_evenhands, graph)) - read
        here = (one for one in graph if self._file.samefile(one.path))
        return [one.addressing for one in here if others.isdisjoint(_with_upstream(graph, one))]

    def _is_ours(self, stage: Any) -> bool:
        return _is_evenhands(stage) and self._file.exists() and self._file.samefile(stage.path)

    def _reproduce(self, targets: list[str], alone: bool = False, force: bool = False) -> Any:
        from dvc.repo.reproduce import _reproduce_stage

        def each(stage: Any, **options: Any) -> Any:
            if stage.is_data_source and not stage.deps:  # DVC would write any change into it.
                check_is_not_stale(stage)
                changed = _reproduce_stage(stage, **options)
                note_agreement(stage)
                return changed
            with suppress(*[Deferred] * alone):
                return _reproduce_stage(stage, **options)

        with (
            _explained(),
            careful_yaml(),
            locking_once(),
            hashing_folders_once(self._hashes),
            self._calling_directly(),
        ):
            return self._repo.reproduce(targets, single_item=alone, force=force, repro_fn=each)

    def restore(self) -> None:
        """Put the outputs of the stages before `score` back as dvc.lock has them, if DVC can."""
        with suppress(EvenhandError), _explained():
            stages = [f"{self._file}:{one}" for one in ("freeze", "controls", "generate")]
            self._repo.checkout(stages, force=True)

    def close(self) -> None:
        """Close DVC's repo."""
        self._repo.close()

    @contextmanager
    def _calling_directly(self) -> Iterator[None]:
        from dvc.stage import run as dvc_run

        in_shell = dvc_run.cmd_run

        def directly(stage: Any, **options: Any) -> None:
            if self._is_ours(stage) and len(words := stage.cmd.split()) <= 4:
                self._run_stage(words[2:])
            else:
                in_shell(stage, **options)

        dvc_run.cmd_run = directly
        try:
            yield
        finally:
            dvc_run.cmd_run = in_shell


def _is_evenhands(stage: Any) -> bool:
    return is_ours({"cmd": stage.cmd})


def _with_upstream(graph: Any, stage: Any) -> set[Any]:
    from dvc.repo.reproduce import plan_repro

    return set(plan_repro(graph, [stage]))


def _makers_of(stages: Iterable[Any], paths: Iterable[Path]) -> set[Any]:
    wanted = [path.resolve() for path in paths]
    made = ((stage, Path(out.fs_path)) for stage in stages for out in stage.outs)
    return {
        stage
        for stage, out in made
        if any(out.is_relative_to(path) or path.is_relative_to(out) for path in wanted)
    }


@contextmanager
def opened_repo(root: Path) -> Iterator[Any]:
    """Yield DVC's own Repo, for `add`, `pull` and the like. Its errors come out as ours."""
    from dvc.repo import Repo

    ensure_git(root)
    discard_emptied_locks(root)
    logging.getLogger("dvc").setLevel(logging.ERROR)
    with _explained(), Repo(str(root)) as repo:
        yield repo


def is_forced() -> bool | None:
    """Return whether the DVC command that started this process had -f.

    None where that cannot be seen.
    DVC tells a stage nothing, and runs it alike when it is forced and when its outputs are lost.
    """
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:2]:  # A shell may stand between.
            words = parent.cmdline()
            if "exec-run" in words:
                return _was_queued_with_force()
            stems = [Path(word).stem for word in words[:3]]
            if "dvc" in stems and {"repro", "run"} & set(words):
                return _has_force(words[len(stems) - stems[::-1].index("dvc") :])
    return None


def _has_force(arguments: list[str]) -> bool | None:
    from dvc.cli.parser import get_main_parser

    # Another version of DVC may have started us, with flags that this one does not know.
    flags = vars(get_main_parser().parse_known_args(arguments)[0])
    if flags.get("force"):
        return True
    return None if flags.get("force_downstream") else False


def _was_queued_with_force() -> bool:
    """A queued experiment's flags are in the commit that its folder was made from."""
    flags = run_git(Path(), "show", "refs/exps/exec/EXEC_MERGE:./.dvc/tmp/repro.dat").stdout
    return bool(flags and pickle.loads(flags)["kwargs"].get("force"))


def put_own_programs_on_path() -> None:
    """Put this environment's programs first on PATH.

    DVC looks for a stage's program on PATH, which need not hold this environment.
    """
    own = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
    os.environ["PATH"] = os.pathsep.join([*dict.fromkeys(own), os.environ.get("PATH", "")])


@contextmanager
def _explained() -> Iterator[None]:
    from dvc.exceptions import DvcException, ReproductionError
    from dvc.rwlock import RWLockFileCorruptedError, RWLockFileFormatError

    try:
        yield
    except DvcException as error:
        cause = error.__cause__
        if {type(error), type(cause)} & {RWLockFileCorruptedError, RWLockFileFormatError}:
            raise InputError(
                ".dvc/tmp/rwlock is damaged. It only lists the DVC commands that are at work, so "
                "delete it when none is, and run again."
            ) from None
        if isinstance(error, ReproductionError) and cause and not isinstance(cause, DvcException):
            raise cause from None
        raise EvenhandError(f"DVC stopped: {error}{f': {cause}' if cause else ''}") from None
