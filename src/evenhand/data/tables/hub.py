"""Fetches one split of a data set on the Hugging Face hub, as the library `datasets` reads it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from evenhand.config.samples import Samples
from evenhand.core.cache import cache_folder
from evenhand.core.errors import InputError, Outage, suggest
from evenhand.core.files import read_json, write_json, write_lines
from evenhand.core.hashing import sha256_json
from evenhand.data.tables.hub_faults import causes_of, why_unreachable
from evenhand.data.tables.hub_rows import plain_rows


class Split(msgspec.Struct, frozen=True):
    """A split in our cache."""

    table: Path
    """Its rows. Its images are in the same folder."""
    files: tuple[str, ...]
    """The files on the hub that they came from."""

    @property
    def has_media(self) -> bool:
        """Its rows held images or other files."""
        return any(one.stem not in ("rows", "files") for one in self.table.parent.iterdir())


def pinned_commit(named: str, pins: Path) -> str:
    """Return the commit that a data set's branch had when it was first named.

    `named` is OWNER/NAME@BRANCH. It is asked for once, and written down in `pins`.
    """
    known = read_json(pins, dict[str, str], "Correct it, or delete it.") if pins.exists() else {}
    if named not in known:
        repo, _, branch = named.partition("@")
        known[named] = _commit(repo, branch)
        write_json(pins, known)
    return known[named]


def hub_split(config: Samples, key: str = "samples") -> Split:
    """Return a data set's split. It is fetched once, and after that no network is needed."""
    repo, revision = config.hub or "", config.revision or "main"
    folder = (
        cache_folder() / "hub" / sha256_json([repo, revision, config.subset, config.split])[:32]
    )
    table, listing = folder / "rows.jsonl", folder / "files.json"
    if not (listing.exists() and table.exists()):
        # Asked first, since `datasets` is slow to import and slow to give up on the network.
        commit = _commit(repo, revision)
        folder.mkdir(parents=True, exist_ok=True)
        with _explained(repo, revision):
            _check_access(repo, commit)
            write_json(listing, _fetch(config, commit, key, table))
    return Split(table, read_json(listing, tuple[str, ...], "Delete it."))


def _fetch(config: Samples, commit: str, key: str, table: Path) -> list[str]:
    """Write the split's rows to `table`, and return the names of its files on the hub."""
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # A request to a host other than the hub.
    datasets.disable_progress_bars()
    # With a cache that lasts, `datasets` answers a failure with whichever commit it saw last.
    with TemporaryDirectory(dir=table.parent) as scratch:
        builder = _builder(config, commit, key, scratch)
        splits = {str(name): files for name, files in builder.config.data_files.items()}
        split = _chosen(splits, config.split, f"{key}.split", config.hub)
        # The other splits can be many times larger.
        builder.config.data_files = datasets.data_files.DataFilesDict({split: splits[split]})
        builder.info.splits = None
        builder.download_and_prepare(verification_mode="no_checks")
        rows = plain_rows(builder.as_dataset(split), table.parent, f"{config.hub}@{commit}")
        write_lines(table, rows)
    return [name.partition(f"@{commit}/")[2] or name for name in splits[split]]


def _builder(config: Samples, commit: str, key: str, scratch: str) -> Any:
    import datasets

    address = f"hf://datasets/{config.hub}"  # A bare name could be a local folder's.
    try:
        return datasets.load_dataset_builder(
            address, config.subset, revision=commit, cache_dir=scratch
        )
    except ValueError:
        subsets = datasets.get_dataset_config_names(address, revision=commit, cache_dir=scratch)
        _chosen(subsets, config.subset, f"{key}.subset", config.hub)
        raise


def _chosen(known: Collection[str], name: str | None, key: str, repo: str | None) -> str:
    if name is None and len(known) == 1:
        return next(iter(known))
    if name is None or name not in known:
        fault = "has several, so choose one" if name is None else f'has no "{name}"'
        raise InputError(f"{key}: {repo} {fault}. {suggest(name or '', known)}")
    return name


def _commit(repo: str, revision: str) -> str:
    from huggingface_hub import HfApi

    with _explained(repo, revision):
        return HfApi().dataset_info(repo, revision=revision, timeout=60).sha or revision


def _check_access(repo: str, commit: str) -> None:
    """Fetch the card. `datasets` does that too, but drops the cause where it fails."""
    from huggingface_hub import errors, hf_hub_download

    with suppress(errors.RemoteEntryNotFoundError):
        hf_hub_download(repo, "README.md", repo_type="dataset", revision=commit)


@contextmanager
def _explained(repo: str, revision: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each of the formats that `datasets` reads fails in its own way.
        raise _explanation(error, repo, revision) from None


def _explanation(error: Exception, repo: str, revision: str) -> Exception:
    from huggingface_hub import errors

    log_in = "log in with `hf auth login`, or set HF_TOKEN."
    causes = causes_of(error)
    for cause in causes:
        if isinstance(cause, errors.GatedRepoError):
            return InputError(
                f"{repo} is gated. Accept its terms at huggingface.co/datasets/{repo}, "
                f"then {log_in}"
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return InputError(f'{repo} has no revision "{revision}". Give a commit or a branch.')
        if isinstance(cause, errors.RepositoryNotFoundError):
            return InputError(
                f"There is no data set {repo} on the hub. Check its name or, if it is private, "
                f"{log_in}"
            )
    if reason := why_unreachable(error):
        return Outage(f"{repo} cannot be fetched. {reason}")
    said = str(causes[-1]).strip().partition("\n")[0] or type(causes[-1]).__name__
    return InputError(
        f"{repo} cannot be read by `datasets` ({said}). Download its data, and give samples.path."
    )
