"""Exports a claim as one zip file, and imports one safely."""

import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from evenhand.analysis.conclude import conclude
from evenhand.claims.analysing import judged_data
from evenhand.claims.audit import faults
from evenhand.claims.evidence import Evidence
from evenhand.claims.folder import CITATION, HOME, ClaimFolder, new_folder
from evenhand.claims.history import HistoryLine
from evenhand.claims.page import write_page
from evenhand.claims.private import bring, hide_from_git, keep
from evenhand.claims.studies import claim_study
from evenhand.config.yaml import Tree, read_yaml, yaml_text
from evenhand.core.errors import InputError
from evenhand.core.files import replacing
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.repo.data import sources_of

MAX_UNPACKED_BYTES = 20_000_000_000
_MARK = b"An evenhand claim"


def export_claim(folder: ClaimFolder, target: Path) -> None:
    """Pack a claim into one zip file, which git ignores since it holds all the claim's text."""
    _check_may_write(folder, target)
    bring(folder, outputs=True)
    if fault := next(faults(folder), None):
        raise InputError(f"{folder.name} fails its audit, so it is not exported. {fault}")
    runs = [line for line in folder.history() if line.evidence]
    if not runs:
        raise InputError(f"{folder.name} has no run yet. Run `evenhand claim rerun {folder.name}`.")
    keep_out_of_git(target)
    files = {path.relative_to(folder.path).as_posix(): path for path in _files(folder, target)}
    with TemporaryDirectory() as scratch:
        report = _report(folder, runs[-1], Path(scratch))
        for path in filter(Path.is_file, sorted(report.rglob("*"))):
            files[f"out/report/{path.relative_to(report).as_posix()}"] = path
        try:
            with (
                replacing(target) as file,
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed,
            ):
                packed.comment, top = _MARK, f"{HOME}/{folder.name}"
                for name, path in files.items():
                    packed.write(path, f"{top}/{name}")
                if CITATION not in files:
                    packed.writestr(f"{top}/{CITATION}", yaml_text(_citation(folder, runs[-1])))
        except OSError as error:
            raise InputError(f"{target} cannot be written: {error.strerror}.") from None


def left_outside(folder: ClaimFolder) -> list[str]:
    """List what a re-run needs beside the archive."""
    study = claim_study(folder)
    needed = ["the data at its URL" for one in sources_of(study).values() if not one.path]
    needed += [path for one in sources_of(study).values() for path in one.training_data]
    for arm in study.arms:
        if arm.model.outputs:
            needed += ["the data at its URL"] if arm.model.outputs.url else []
        elif arm.has_model:
            needed.append(f"the {'application' if arm.is_application else 'model'} {arm.model.id}")
    return list(dict.fromkeys(needed))


def import_claim(repo: Path, source: Path) -> ClaimFolder:
    """Unpack a claim into reproductions/, whole or not at all. None of its code is run."""
    try:
        with zipfile.ZipFile(source) as packed:
            folder = new_folder(repo, _claim_in(packed, source))
            keep_out_of_git(Workspace(repo).state)
            Workspace(repo).state.mkdir(exist_ok=True)
            with TemporaryDirectory(dir=Workspace(repo).state) as scratch:
                packed.extractall(scratch)
                unpacked = ClaimFolder(Path(scratch, HOME, folder.name))
                _check_pointers(unpacked, source)
                if fault := next(faults(unpacked), None):
                    fault = fault.replace(f"{Path(scratch)}{os.sep}", "").partition(" Restore")[0]
                    raise InputError(f"{source} fails its audit. {fault} Ask for a new export.")
                hide_from_git(unpacked)  # Any claim's report shows the text of its samples.
                folder.path.parent.mkdir(exist_ok=True)
                shutil.move(unpacked.path, folder.path)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{source} is no whole zip file ({error}). Get it again.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be unpacked: {error.strerror}.") from None
    keep(folder)
    write_page(repo)
    return folder


def _check_may_write(folder: ClaimFolder, target: Path) -> None:
    """Refuse to replace any file but an earlier export of this claim."""
    if target.is_file() and zipfile.is_zipfile(target):
        with zipfile.ZipFile(target) as packed:
            if packed.comment == _MARK and f"{HOME}/{folder.name}/claim.yaml" in packed.namelist():
                return
    if target.exists():
        raise InputError(
            f"{target} exists, and is no exported claim named {folder.name}. "
            "Give --to another name."
        )


def _files(folder: ClaimFolder, target: Path) -> Iterator[Path]:
    """Yield the files to export: not those made on this machine, nor hidden ones, such as keys."""
    for path in sorted(folder.path.rglob("*")):
        parts = path.relative_to(folder.path).parts
        hidden = any(part.startswith(".") and part != ".gitignore" for part in parts)
        if parts[0] == "out" or "__pycache__" in parts or (hidden and parts[0] != "data"):
            continue
        # DVC may link data to its cache, which is the claim's own content.
        own = (folder.path.resolve(), (folder.repo / ".dvc/cache").resolve())
        if not any(map(path.resolve().is_relative_to, own)):
            raise InputError(f"{path} is a link that leads outside the claim. Copy the file in.")
        if path.is_file() and path.resolve() != target.resolve():
            yield path


def _report(folder: ClaimFolder, latest: HistoryLine, scratch: Path) -> Path:
    """Return the folder of the latest run's report, made again from its scores if it is gone."""
    evidence = Evidence.of(folder, latest)
    if evidence.has_report_in(folder):
        return Workspace(folder.path).report
    from evenhand.report.files import write_report

    run = evidence.run
    judged = run.judged[0]
    rows = evidence.rows(judged)
    data = judged_data(judged, rows, run.method)
    report = conclude(data)
    note = (
        "This report was made again from the recorded scores, so it shows no outputs, and only "
        f"the findings that scores can show. The run had: {', '.join(latest.findings) or 'none'}."
    )
    report = replace(
        report,
        conclusion=judged.conclusion,
        level="critical" if judged.critical else report.level,
        controls=judged.controls,
        blind_spots=(*report.blind_spots, note),
    )
    write_report(report, data, scratch)
    return scratch


def _citation(folder: ClaimFolder, latest: HistoryLine) -> Tree:
    """Describe the claim in the Citation File Format, which GitHub, Zenodo and Zotero read."""
    claim, evidence = folder.claim, Evidence.of(folder, latest).path.name
    return {
        "cff-version": "1.2.0",
        "message": "If you rely on this claim, cite it with its version.",
        "type": "dataset",
        "title": claim.statement,
        "authors": [{"name": claim.source}],
        "abstract": f"A {latest.kind} on {latest.on}. {latest.outcome}: {latest.summary}.",
        "version": f"{folder.name}-{evidence}",
        "date-released": (latest.date or "")[:10],
    }


def _claim_in(packed: zipfile.ZipFile, source: Path) -> str:
    """Check every path in an archive, and return the name of the one claim that it holds."""
    members, names = packed.infolist(), set[str]()
    for member in members:
        name = member.filename
        parts = PurePosixPath(name).parts
        windows = [PureWindowsPath(part) for part in parts]
        if stat.S_ISLNK(member.external_attr >> 16):
            raise _refused(source, name, "is a link, which could lead outside the claim's folder")
        if member.is_dir() and parts == (HOME,):
            continue
        if (
            parts[:1] != (HOME,)
            or len(parts) < (2 if member.is_dir() else 3)
            or any(one.anchor or {"..", ".git"} & set(map(str.lower, one.parts)) for one in windows)
        ):
            raise _refused(source, name, f"leads outside {HOME}/NAME")
        names.add(parts[1])
    if len(names) != 1 or f"{HOME}/{min(names)}/claim.yaml" not in packed.namelist():
        raise InputError(f"{source} does not hold one claim. Make it with `evenhand claim export`.")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit.")
    return names.pop()


def _check_pointers(folder: ClaimFolder, source: Path) -> None:
    """Refuse a .dvc file that points elsewhere, since `dvc pull` writes wherever it says."""
    for pointer in filter(Path.is_file, folder.path.rglob("*.dvc")):
        tree = read_yaml(pointer)
        outs = tree.get("outs") if tree.keys() == {"outs"} else None
        paths = [isinstance(one, dict) and one.get("path") for one in outs or ()]
        if not isinstance(outs, list) or paths != [pointer.stem]:
            name = pointer.relative_to(folder.repo).as_posix()
            raise _refused(source, name, "points outside itself")


def _refused(source: Path, name: str, why: str) -> InputError:
    return InputError(
        f"{source} is refused, and nothing was unpacked: {excerpt(name, 200)} {why}. "
        "Ask for an archive made by `evenhand claim export`."
    )
