"""Keeps an episode's folder: a fresh copy of the sample's files, which no path may lead out of."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from evenhand.core.hashing import sha256
from evenhand.core.store import File, Store, media_type_of
from evenhand.core.text import excerpt


class OutsideFolder(Exception):
    """A path leads out of the episode's folder. The message is for the model."""


@contextmanager
def empty_folder() -> Iterator[Path]:
    """Yield a new empty folder for an episode, and remove it afterwards."""
    with TemporaryDirectory(prefix="evenhand-", ignore_cleanup_errors=True) as parent:
        # One level down, so that the folder's own name is the same in every episode.
        folder = Path(parent).resolve() / "episode"
        folder.mkdir()
        yield folder


def name_of(file: File) -> str:
    """Return the name that the sample gave it, or only its last part where that leads elsewhere."""
    path = PureWindowsPath(file.name)  # which knows both kinds of slash
    return path.name if path.anchor or ".." in path.parts else path.as_posix()


def copy_into(folder: Path, files: Sequence[File], store: Store) -> None:
    """Copy a sample's files into an episode's folder."""
    for file in files:
        path = inside(folder, name_of(file))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as copy:
            copy.write(store.read(file))


def inside(folder: Path, name: str) -> Path:
    """Return the real path of `name`, with every link followed."""
    if (path := _real(folder / name, folder)) is None:
        raise OutsideFolder(f"{excerpt(name, 200)} leads out of the episode's folder.")
    return path


def _real(path: Path, folder: Path) -> Path | None:
    real = Path(os.path.realpath(path))
    # At a loop of links realpath gives up, and leaves the later links unfollowed.
    unfollowed = any(map(os.path.islink, (real, *real.parents)))
    return real if real.is_relative_to(folder) and not unfollowed else None


def files_in(folder: Path) -> dict[str, Path]:
    """Return a folder's files by name, in order. A link to what lies outside is left out."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    found = {
        encodable(path.relative_to(folder).as_posix()): path
        for path in paths
        if _real(path, folder) and path.is_file()
    }
    return dict(sorted(found.items()))


def store_left(folder: Path, given: Sequence[File], store: Store) -> tuple[File, ...]:
    """Store every file that the episode left.

    One that it did not change is in the store already.
    """
    stored = {(file.name, file.sha256): file for file in given}
    left = []
    for name, path in files_in(folder).items():
        data = path.read_bytes()
        left.append(stored.get((name, sha256(data))) or store.put(data, name, media_type_of(name)))
    return tuple(left)


def without_location(text: str, folder: Path) -> str:
    """Replace the episode's folder in a text by a relative path.

    The temporary path would make every request new, so that none is found in the journal.
    """
    for path, relative in ((folder, "."), (folder.parent, "..")):
        # As an exception or JSON writes it too, with backslashes doubled.
        for written in (str(path), repr(str(path))[1:-1], path.as_posix()):
            text = text.replace(written, relative)
    return text


def encodable(text: str) -> str:
    """Escape what UTF-8 cannot encode."""
    return text.encode(errors="backslashreplace").decode()
