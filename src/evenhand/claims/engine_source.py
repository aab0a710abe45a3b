"""Says which evenhand is running, and packs its source so that a claim can run on it later."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from evenhand.claims.history import Engine
from evenhand.core.files import replacing
from evenhand.core.git import git
from evenhand.core.hashing import sha256, sha256_json

_PACKAGE = Path(__file__).resolve().parents[1]
_LITTER = ("~", ".pyc", ".orig", ".rej", ".bak")


@cache
def running_engine() -> Engine:
    """Return the version, the commit and the hash of the source of this evenhand."""
    installed = distribution("evenhand")
    if git(_PACKAGE, "ls-files", "__init__.py"):
        commit = git(_PACKAGE, "rev-parse", "--verify", "HEAD")
    else:
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id")
    return Engine(version=installed.version, commit=commit or None, source=_digest(_sources()))


def pack_engine(target: Path) -> None:
    """Write this evenhand as a zip file that runs once it is unpacked into site-packages.

    A wheel, a git URL or a commit may be gone in a year, and uncommitted edits are in none of them.
    One engine always gives the same bytes, so git stores it once for all claims.
    """
    installed = distribution("evenhand")
    about = ["Metadata-Version: 2.1", "Name: evenhand", f"Version: {installed.version}"]
    about += [f"Requires-Dist: {one}" for one in installed.requires or ()]
    metadata = {f"evenhand-{installed.version}.dist-info/METADATA": "\n".join(about).encode()}
    with replacing(target) as file, zipfile.ZipFile(file, "w") as packed:
        for name, data in (_sources() | metadata).items():
            packed.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def packed_source(path: Path) -> str | None:
    """Return the hash of the source in a packed engine, or None where it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as packed:
            names = (one for one in packed.namelist() if not one.endswith(".dist-info/METADATA"))
            return _digest({name: packed.read(name) for name in names})
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        return None


@cache
def _sources() -> dict[str, bytes]:
    """Read the engine's files, without starter/: only `init` needs it, and a wheel fills it."""
    names = sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*"))
    return {
        f"evenhand/{name}": (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n")
        for name in names
        if not name.startswith("starter/") and "/." not in f"/{name}" and "__pycache__" not in name
        if not name.endswith(_LITTER) and (_PACKAGE / name).is_file()
    }


def _digest(files: Mapping[str, bytes]) -> str:
    return sha256_json({name: sha256(data) for name, data in files.items()})[:16]
