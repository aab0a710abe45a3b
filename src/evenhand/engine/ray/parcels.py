"""Packs what the driver sends a worker, which shares no disk with it and checks all it gets."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from evenhand.config.targets import use_code_in
from evenhand.core.cache import cache_folder
from evenhand.core.errors import InputError, Unfair
from evenhand.core.files import replacing
from evenhand.core.hashing import sha256

T = TypeVar("T")

MOST_CODE_MB = 100
_INSTALLED = ("evenhand", "hydra_plugins")


@dataclass(frozen=True)
class Parcel(Generic[T]):
    data: bytes
    sha256: str

    def open(self) -> T:
        """Return the content, once its hash is shown to be the one that was sent."""
        if sha256(self.data) != self.sha256:
            raise Unfair(
                "input_mismatch: the bytes that reached a worker are not those that the driver "
                "sent. Check that node's memory and network, and run again."
            )
        content: T = pickle.loads(self.data)
        return content


def pack(content: T) -> Parcel[T]:
    """Pack a value with its hash."""
    return Parcel(data := pickle.dumps(content), sha256(data))


Code = Parcel[dict[str, bytes]]


def pack_code(folder: Path) -> Code:
    """Pack the user's packages and the data beside them.

    Hidden files, such as .env, stay behind.
    """
    tops = [top for top in sorted(folder.glob("*")) if top.name not in _INSTALLED]
    paths = {
        path.relative_to(folder): path for top in tops for path in (top, *sorted(top.rglob("*")))
    }
    files = {
        name.as_posix(): path
        for name, path in paths.items()
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }
    sizes = {path: path.stat().st_size for path in files.values()}
    if sum(sizes.values()) > MOST_CODE_MB * 10**6:
        raise InputError(
            f"{folder} goes to every worker, and holds more than {MOST_CODE_MB} MB. Move large "
            f"files out, starting with {max(sizes, key=sizes.__getitem__)}, and let your code "
            "fetch them on the node."
        )
    return pack({name: path.read_bytes() for name, path in files.items()})


def install_code(code: Code) -> None:
    """Make the user's code importable here. It is written afresh, so no stale copy is trusted."""
    folder = cache_folder() / "code" / code.sha256[:16]
    for name, data in code.open().items():
        with replacing(folder / name) as file:
            file.write(data)
    use_code_in(folder)
