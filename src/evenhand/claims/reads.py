"""Finds and hashes what a claim reads outside its own folder: weights, and an application."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from evenhand.claims.folder import ClaimFolder
from evenhand.config.code import is_installed
from evenhand.config.dependencies import added_to_generate
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.core.files import read_json
from evenhand.core.records.origin import Origin
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.judge import judge_files_in, judge_jobs
from evenhand.models.backends import backend_for
from evenhand.models.backends.applications.base import ApplicationBackend
from evenhand.models.backends.watching import digest_of
from evenhand.repo.data import absolute
from evenhand.repo.dvc.held import Held, held_by_dvc
from evenhand.repo.inputs import Inputs
from evenhand.strategies.user import user_arm

_MOST_NAMED = 20
_ELSEWHERE = ".../"
"""Stands for the folders of a path outside the repo, which are one machine's."""
_RUN_BY_US = ("embedded", "python", "command")


class Read(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file or folder of the repo that a claim reads, as it was when the claim was filed."""

    digest: str
    dvc: Held | None = None
    served: bool = False
    """A server answers from it, so a copy in another place would answer nothing."""


def digest(path: Path) -> str | None:
    """Hash a file or folder, or return None where it is not there."""
    return digest_of([path])[:16] if path.exists() else None


def paths_read(
    folder: ClaimFolder, own: Study, workspace: Workspace, study: Study
) -> dict[Path, bool]:
    """Return what a finished run read outside the claim, and whether a server reads each.

    The run was of `study` in `workspace`, and `own` is that study as the claim has it.
    """
    root, repo = workspace.root.resolve(), folder.repo.resolve()
    use_code_in(workspace.code)
    found = dict(_named(workspace, study))
    judged = set(judge_files_in(workspace, "score").files) - set(folder.claim.judge_reads)
    copied = {name for name in judged if name.startswith("src/") and (folder.path / name).exists()}
    paths = {
        absolute(root / name) for name in (*judged - copied, *opened_by_arms(workspace, study))
    }
    use_code_in(Workspace(folder.path).code)
    paths |= set(Inputs.of(Workspace(folder.path), own).of_arms())
    covered = {*found, *(path.resolve() for path in found)}
    around = covered | paths
    paths = {one for one in paths - covered if around.isdisjoint(one.parents)}
    # The names of private files are private too, and thousands of any would fill the history.
    most = 1 if folder.claim.evidence == "private" else _MOST_NAMED
    counts = Counter(path.parent for path in paths if path.suffix != ".py")
    crowded = {one for one, n in counts.items() if n > most and not repo.is_relative_to(one)}
    found |= {one.parent if one.parent in crowded else one: False for one in paths}
    return {
        path: served
        for path, served in sorted(found.items())
        if path.exists() and not path.is_relative_to(folder.path.resolve())
        if not is_installed(f"{path}/") and not repo.is_relative_to(path)
    }


def opened_by_arms(workspace: Workspace, study: Study) -> dict[str, str]:
    """Return the hash that each file had which an application opened in a finished run."""
    origins = filter(Path.exists, (workspace.origin(arm.name) for arm in study.arms))
    return {name: one for path in origins for name, one in read_json(path, Origin).files.items()}


def reads_of(folder: ClaimFolder, paths: dict[Path, bool]) -> dict[str, Read]:
    """Record those of these paths that lie in the repo, with DVC's hash where it holds them."""
    repo = folder.repo.resolve()
    names = {one.relative_to(repo).as_posix(): one for one in paths if one.is_relative_to(repo)}
    held = held_by_dvc(repo, names, as_here=True)
    return {
        name: Read(str(digest(path)), held.get(name), paths[path]) for name, path in names.items()
    }


def digests_elsewhere(folder: ClaimFolder, paths: Iterable[Path]) -> dict[str, str]:
    """Hash those of these paths that lie outside the repo, by their last names."""
    repo, by_name = folder.repo.resolve(), dict[str, list[Path]]()
    for path in (one for one in paths if not one.is_relative_to(repo) and one.suffix != ".py"):
        by_name.setdefault(_ELSEWHERE + path.name, []).append(path)
    return {name: digest_of(alike)[:16] for name, alike in by_name.items()}


def _named(workspace: Workspace, study: Study) -> Iterator[tuple[Path, bool]]:
    """Yield each path that the config leads to, and whether a server reads it.

    A link keeps its own name, since DVC may check its files out as links.
    """
    root = workspace.root.resolve()
    backends = [backend_for(arm, workspace) for arm in study.arms if not arm.model.outputs]
    users = (arm.strategy.user for arm in study.arms if arm.strategy.user)
    backends += [backend_for(user_arm(user), workspace) for user in users]
    if study.asks_a_judge:
        backends += [job.backend() for job in judge_jobs(workspace, study)]
    for backend in backends:
        base = backend.folder if isinstance(backend, ApplicationBackend) else root
        given = [absolute(base / Path(name).expanduser()) for name in backend.model.watch]
        added = added_to_generate(workspace.own, backend.arm.name)
        given += [absolute(workspace.own.resolve() / name) for name in added]
        linked = {path.resolve(): path for path in given}
        for path in (*given, *backend.paths(), *backend.watched_paths()):
            path = absolute(Path.cwd() / path)
            yield linked.get(path, path), backend.model.provider not in _RUN_BY_US
