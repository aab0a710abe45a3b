"""Fetches a data set from the Hugging Face hub: the files of one split, at one commit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from evenhand.config.samples import Samples
from evenhand.core.cache import cache_folder
from evenhand.core.errors import InputError, Outage, suggest
from evenhand.core.files import read_json, write_json
from evenhand.core.hashing import sha256_json

T = TypeVar("T")

_TABLE = re.compile(r"\.(parquet|jsonl?|ndjson|csv|tsv)(\.gz)?$")
_SPLITS = {
    "test": "test|testing|eval|evaluation",
    "validation": "validation|valid|val|dev",
    "train": "train|training",
}

Parts = dict[str, dict[str, list[str]]]
"""The files of each subset and split."""


def pinned_commit(named: str, pins: Path) -> str:
    """Return the commit that a data set's branch had when it was first named.

    `named` is OWNER/NAME@BRANCH. It is asked for once, and written down in `pins`.
    """
    known = read_json(pins, dict[str, str], "Correct it, or delete it.") if pins.exists() else {}
    if named not in known:
        repo, _, branch = named.partition("@")
        known[named] = _about(repo, branch).sha
        write_json(pins, known)
    return known[named]


def hub_files(config: Samples, key: str) -> list[Path]:
    """Return the local files of a data set's split.

    They are fetched once. After that no network is needed.
    """
    from huggingface_hub import hf_hub_download

    repo, commit = config.hub or "", config.revision or "main"
    listing = cache_folder() / "hub" / f"{sha256_json([repo, commit])[:32]}.json"
    if not listing.exists():
        write_json(listing, parts_of(_about(repo, commit)))
    parts = read_json(listing, Parts, "Delete it.")
    splits = _chosen(parts, config.subset, f"{key}.subset", repo)
    names = _chosen(splits, config.split, f"{key}.split", repo)
    with _explained(repo, commit):
        return [
            Path(hf_hub_download(repo, name, repo_type="dataset", revision=commit))
            for name in names
        ]


def parts_of(about: Any) -> Parts:
    """Return a data set's subsets and splits, from its card or else from its files' names."""
    tables = sorted(one.rfilename for one in about.siblings or () if _TABLE.search(one.rfilename))
    parts: Parts = {}
    for config in (about.card_data or {}).get("configs") or ():
        folder = f"{config['data_dir'].strip('/')}/" if config.get("data_dir") else ""
        given = config.get("data_files") or "*"
        if isinstance(given, dict):
            given = [{"split": split, "path": path} for split, path in given.items()]
        splits = parts.setdefault(config.get("config_name", "default"), {})
        for entry in given if isinstance(given, list) else [given]:
            named, paths = (
                (entry["split"], entry["path"]) if isinstance(entry, dict) else (None, entry)
            )
            patterns = [folder + one for one in ([paths] if isinstance(paths, str) else paths)]
            for name in tables:
                if any(fnmatch(name, one.replace("**/", "*")) for one in patterns):
                    splits.setdefault(named or _split_of(name), []).append(name)
    if parts:
        return parts
    for name in (name for name in tables if not name.startswith((".", "dataset_info"))):
        folder = name.rpartition("/")[0].partition("/")[0]
        is_subset = folder not in ("", "data") and not re.fullmatch(
            "|".join(_SPLITS.values()), folder
        )
        subset = parts.setdefault(folder if is_subset else "default", {})
        subset.setdefault(_split_of(name), []).append(name)
    return parts


def _split_of(name: str) -> str:
    words = re.split("[^a-z]+", name.lower())
    found = (split for split, pattern in _SPLITS.items() if set(pattern.split("|")) & set(words))
    return next(found, "train")


def _chosen(known: dict[str, T], name: str | None, key: str, repo: str) -> T:
    if not known:
        raise InputError(
            f"{repo} holds no Parquet, JSON or CSV file. Download its data, and give samples.path."
        )
    if name is None and (len(known) == 1 or "default" in known):
        return known["default" if "default" in known else next(iter(known))]
    if name is None or name not in known:
        fault = "has several, so choose one" if name is None else f'has no "{name}"'
        raise InputError(f"{key}: {repo} {fault}. {suggest(name or '', known)}")
    return known[name]


def _about(repo: str, revision: str) -> Any:
    from huggingface_hub import HfApi

    with _explained(repo, revision):
        return HfApi().dataset_info(repo, revision=revision, timeout=60)


@contextmanager
def _explained(repo: str, revision: str) -> Iterator[None]:
    import httpx
    from huggingface_hub import errors

    log_in = "log in with `hf auth login`, or set HF_TOKEN."
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            f"{repo} is gated. Accept its terms at huggingface.co/datasets/{repo}, then {log_in}"
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(
            f'{repo} has no revision "{revision}". Give a commit or a branch.'
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"There is no data set {repo} on the hub. Check its name or, if it is private, {log_in}"
        ) from None
    except (OSError, ValueError, httpx.HTTPError, errors.HfHubHTTPError) as error:
        raise Outage(
            f"{repo} cannot be fetched from the hub ({type(error).__name__}). Check the network, "
            "or download its file and give samples.path."
        ) from None
