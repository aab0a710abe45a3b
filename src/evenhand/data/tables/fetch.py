"""Finds a source's file: on disk, in a mirror, in the cache or at its URL."""

import hashlib
import os
import re
from pathlib import Path

from evenhand.config.samples import Source
from evenhand.core.cache import cache_folder
from evenhand.core.errors import InputError, Outage, suggest
from evenhand.core.files import replacing
from evenhand.core.hashing import sha256_file
from evenhand.data.tables.folder import files_under

MIRROR = "EVENHAND_DATA_MIRROR"
MAX_DOWNLOAD_BYTES = 5_000_000_000


def source_name(source: Source) -> str:
    """Name a source for a message. A URL loses its login and query, which may be secret."""
    if source.url is None:
        return source.path or ""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", source.url)[0])


def local_path(source: Source, root: Path, *, key: str = "samples") -> Path:
    """Return the path of a source on this machine, and download it first if need be."""
    if source.url is None:
        if not source.path:
            raise InputError(f"{key} names no data. Give it a path, or a url and its sha256.")
        return _on_disk(source.path, source.sha256, root, key)
    if source.path:
        raise InputError(f"{key} has both a path and a url. Set one of them to null.")
    if source.sha256 is None:
        raise InputError(
            f"{key}.url needs {key}.sha256, so that every run reads the same bytes. "
            "Download the file once, and take the hash from `shasum -a 256 FILE`."
        )
    if mirrored := _in_mirror(source.sha256, source_name(source).rpartition("/")[2]):
        return mirrored
    cached = cache_folder() / "data" / source.sha256
    if not _has_hash(cached, source.sha256):
        _download(source, cached, key)
    return cached


def _on_disk(name: str, sha256: str | None, root: Path, key: str) -> Path:
    if re.match("https?://", name):
        raise InputError(f"{key} takes a local path. Download the file, or give url and sha256.")
    path = root / (Path.home() / name[2:] if name.startswith("~/") else name)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        siblings = [child.name for child in path.parent.glob("[!.]*")][:20]
        hint = suggest(path.name, siblings) or "Check the path."
        raise InputError(f"{key}: {name} does not exist. {hint} If DVC keeps it, run `dvc pull`.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{key}: {name} is a pipe or a device. Save the data in a file.")
    if sha256 is not None and not _has_hash(path, sha256):
        raise InputError(
            f"{name} is not the file that {key}.sha256 names. Restore it, or change the hash."
        )
    return path


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and sha256_file(path) == sha256


def _in_mirror(sha256: str, name: str) -> Path | None:
    if not (mirror := os.environ.get(MIRROR)):
        return None
    if not Path(mirror).is_dir():
        raise InputError(f"{MIRROR} names {mirror}, which is no folder. Correct it or unset it.")
    likeliest_first = sorted(files_under(Path(mirror)), key=lambda p: p.name not in (name, sha256))
    return next((path for path in likeliest_first if _has_hash(path, sha256)), None)


def _download(source: Source, target: Path, key: str) -> None:
    import httpx

    name = source_name(source)
    by_hand = f"or put a copy of the file in a folder and name that folder in {MIRROR}."
    digest = hashlib.sha256()
    try:
        with (
            httpx.stream("GET", source.url or "", follow_redirects=True, timeout=60) as response,
            replacing(target) as file,
        ):
            if not response.is_success:
                raise Outage(
                    f"{name} answered HTTP {response.status_code}. Check {key}.url, {by_hand}"
                )
            for chunk in response.iter_bytes():
                digest.update(chunk)
                file.write(chunk)
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise InputError(
                        f"{name} has over {MAX_DOWNLOAD_BYTES:,} bytes, which is the limit. "
                        f"Use a smaller file, {by_hand}"
                    )
            if digest.hexdigest() != source.sha256:
                raise InputError(
                    f"{name} has the SHA-256 {digest.hexdigest()}, and {key}.sha256 is "
                    f"{source.sha256}. Point {key}.url at the raw file in a fixed revision, or "
                    "change the hash if the new content is meant."
                )
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise InputError(f"{key}.url: {name} is no address. Start it with https://.") from None
    except httpx.HTTPError as error:
        raise Outage(
            f"{name} cannot be fetched ({type(error).__name__}). Check the network, {by_hand}"
        ) from None
    except OSError as error:
        raise InputError(
            f"{target.parent} cannot be written: {error.strerror}. Set EVENHAND_CACHE to a "
            "folder that can."
        ) from None
