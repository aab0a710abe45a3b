"""Carries each key's comment from conf/ over to params.yaml, where it explains the same key."""

import re
from collections.abc import Iterator
from pathlib import Path

_KEY = re.compile(r"( *)([\w-]+):(?: .*)?")
_COMMENT = re.compile(r"\s+# (.*)")
_EFFECTIVE = {
    "effective": "worked out from the rest, for dvc.yaml",
    "effective.arms": "one generate stage for each",
    "effective.samples": "watched for changes",
    "effective.watched": "all else that the study reads from outside data/ and src/study/",
    "effective.after": "what orders the watch stages before freeze",
    "effective.recheck": "a stage that runs every time, if a source can change unseen by DVC",
    "effective.probed": "what orders that stage, or else probe, before smoke",
    "effective.files": "the files that are named above, and a hash of all that the judge reads",
    "effective.conf": "the files of conf/ that this was composed from",
    "effective.conf_digest": "stops `dvc repro` once one of those has changed",
    "effective.keys_digest": "changes with any key that decides what is frozen",
    "effective.overrides": "what `evenhand compose` applies again",
    "effective.reads": "the dependencies that evenhand has written into dvc.yaml",
    "effective.outside_stamp": "changes with any file that is read from outside data/",
    "effective.study": "the file in conf/study/, which `dvc exp run` must be given again",
}


def with_comments(params_text: str, conf: Path) -> str:
    """Add to the text of params.yaml each key's comment from conf/."""
    by_key = _EFFECTIVE | {key: comment for key, _, comment in _lines(conf / "config.yaml", "")}
    # A group has many files, so there a comment belongs to a key with the same value.
    by_line = {
        (key, line.strip()): comment
        for path in sorted(conf.glob("*/*.yaml"))
        for key, line, comment in _lines(path, f"{path.parent.name}.")
    }
    lines = []
    for key, line in _keyed(params_text):
        comment = by_key.get(key) or by_line.get((key, line.strip()))
        whole = not line.endswith(("|", "|-", ">", ">-")) and not line.endswith("\\")
        lines.append(f"{line:<34}  # {comment}" if comment and whole else line)
    return "\n".join(lines) + "\n"


def _lines(path: Path, prefix: str) -> Iterator[tuple[str, str, str]]:
    for key, line in _keyed(path.read_text(encoding="utf-8-sig", errors="replace")):
        if key and (comment := _COMMENT.search(line)):
            yield prefix + key, line[: comment.start()], comment[1].strip()


def _keyed(text: str) -> Iterator[tuple[str, str]]:
    """Each line, after the dotted path of the key that it sets, if it sets one."""
    path: list[str] = []
    for line in text.rstrip("\n").split("\n"):
        if found := _KEY.fullmatch(line.rstrip()):
            path[len(found[1]) // 2 :] = [found[2]]
        yield ".".join(path) if found else "", line
