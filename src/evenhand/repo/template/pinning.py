"""Pins a new study to the evenhand that made it, so that it gets the same one again."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from evenhand.core.git import git

_OWN_LINE = re.compile(rb"(?im)^evenhand(?![\w.-]) *(\[[^\]\n]*\])?[^\r\n]*")


def own_requirement() -> str:
    """Return the requirement that installs this same evenhand."""
    installed = distribution("evenhand")
    return requirement_for(
        installed.version, json.loads(installed.read_text("direct_url.json") or "{}")
    )


def requirement_for(version: str, origin: dict[str, str | dict[str, str]]) -> str:
    """Return the requirement for a package of this version and origin.

    `origin` is pip's record of where the package came from, which is empty for an index.
    """
    url, vcs = origin.get("url"), origin.get("vcs_info")
    if not isinstance(url, str):
        return f"evenhand=={version}"
    if isinstance(vcs, dict):
        return _from_git(url, vcs["commit_id"])
    folder = Path(url2pathname(urlsplit(url).path))
    if (
        "dir_info" in origin
        and (folder / ".git").exists()
        and (commit := git(folder, "rev-parse", "--verify", "HEAD"))
    ):
        # A commit that was never pushed can be had only from here.
        pushed = git(folder, "branch", "--remotes", "--list", "origin/*", "--contains", commit)
        return _from_git(git(folder, "remote", "get-url", "origin") if pushed else url, commit)
    return f"evenhand @ {without_login(url)}"


def repinned(requirements: bytes, url: str, commit: str) -> bytes:
    """Pin evenhand to a commit in requirements.txt. Its extras and all other lines stay."""

    def pin(extras: bytes | None) -> bytes:
        return b"evenhand" + (extras or b"") + _from_git(url, commit).encode()[len("evenhand") :]

    text, n = _OWN_LINE.subn(lambda line: pin(line[1]), requirements)
    return text if n else pin(None) + b"\n" + text


def _from_git(url: str, commit: str) -> str:
    if "://" not in url:
        is_folder = Path(url).is_absolute()
        url = Path(url).as_uri() if is_folder else f"ssh://{url.replace(':', '/', 1)}"
    # The pip that comes with Python 3.11 refuses a git URL that has no host.
    url = url.replace("file:///", "file://localhost/")
    return f"evenhand @ git+{without_login(url)}@{commit}"


def without_login(url: str) -> str:
    """Remove the login from a URL.

    A token in the address must not reach requirements.txt. Over SSH the user is no secret.
    """
    parts = urlsplit(url)
    if not parts.scheme.startswith("http"):
        return url
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
