"""The rules are tried on a template of a few files, and the commands on the real one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from evenhand.cli import execute, starting
from evenhand.core.errors import InputError
from evenhand.repo.template import upgrading
from evenhand.repo.template.examples import clear_examples, known_here, write_stamp
from evenhand.repo.template.merging import merged
from evenhand.repo.template.template import fetched
from evenhand.repo.template.upgrading import plan_upgrade
from support.data import ROOT
from support.project import Project
from support.released import its_server, unpacked
from support.studies import on_server

RELEASE = "9f5ed49"
LINES = "".join(f"{word}\n" for word in "abcdefghij")
SMALL = {
    ".examples": "tests/*\nreproductions/*/*\nconf/study/*\ndata/pics/*\nsrc/study/see.py\n",
    "pyproject.toml": "[tool.hatch.build.targets.wheel.force-include]\n"
    'conf = ""\n"dvc.yaml" = ""\n',
    "Makefile": LINES,
    "dvc.yaml": "stages: 1\n",
    "params.yaml": "name: ours\n",
    "docs/old.md": "Old\n",
    "docs/page.md": "Page\n",
    "conf/config.yaml": "arms: [short]  # or long\n",
    "conf/arms/short.yaml": "prompt: brief\n",
    "conf/arms/long.yaml": "prompt: wordy\n",
    "conf/prompts/brief.j2": "Brief\n",
    "conf/study/vision.yaml": "samples: data/pics/all.jsonl\njudge: study.see.dots\n",
    "data/pics/all.jsonl": "{}\n",
    "data/pics/1.png": "\0one",
    "src/study/see.py": "dots = 1\n",
    "src/evenhand/starter/study.mk": f"study:\n{LINES}",
    "reproductions/one/claim.yaml": "statement: One\n",
    "reproductions/one/history.jsonl": "1\n",
    "tests/test_a.py": "a = 1\n",
    "tests/test_b.py": "b = 1\n",
}


def change(repo, files, commit=True):
    for name, text in files.items():
        repo.write(name, text) if text is not None else (repo.root / name).unlink()
    if commit:
        repo.commit()
    return repo


def files_of(repo):
    paths = (path for path in repo.root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(repo.root).as_posix(): path.read_text() for path in paths}


def copy_of(template, folder, kind):
    if kind == "clone":
        return template.clone(folder)
    shutil.copytree(template.root, folder, ignore=shutil.ignore_patterns(".git"))
    return Project(folder)


def upgrade(repo, template, ref="HEAD"):
    with fetched(str(template.root), ref, repo.root) as source:
        if plan := plan_upgrade(repo.root, source):
            plan.apply(repo.root)
    return plan


@pytest.fixture
def small(tmp_path):
    repo = change(Project(tmp_path / "small"), {**SMALL, "Makefile": "first\n"})
    change(repo, SMALL, commit=False)
    write_stamp(repo.root)
    return change(repo, {})


@pytest.fixture(params=["clone", "zip"])
def mine(request, small, tmp_path):
    return copy_of(small, tmp_path / "mine", request.param)


def test_unedited_files_are_replaced_edited_ones_merged_and_the_users_left(small, mine):
    own = {"docs/mine.md": "Mine\n", "tests/test_mine.py": "x\n", "params.yaml": "name: mine\n"}
    change(mine, {**own, "Makefile": LINES.replace("a", "A") + "mine:\n", "docs/page.md": None})
    newer = {"dvc.yaml": "stages: 2\n", "tests/test_c.py": "c\n", "conf/prompts/brief.j2": "B\n"}
    change(small, {"Makefile": LINES.replace("j", "J")})
    change(small, {"docs/old.md": None, "docs/page.md": "New\n", "params.yaml": "name: new\n"})
    change(small, {**newer, "go": "#!/bin/sh\n"}, commit=False)
    (small.root / "go").chmod(0o755)
    small.commit()

    assert not upgrade(mine, small).clashes
    files = files_of(mine)
    assert files.items() >= (own | newer).items()
    assert files["Makefile"] == LINES.replace("a", "A").replace("j", "J") + "mine:\n"
    assert not {"docs/old.md", "docs/page.md"} & files.keys()
    assert os.access(mine.root / "go", os.X_OK)
    assert (upgrade(mine, small), upgrade(mine, small, "HEAD~1")) == (None, None)


def test_a_clash_keeps_the_users_lines_leaves_a_diff_and_is_not_raised_again(small, mine):
    change(mine, {"Makefile": LINES.replace("b", "mine"), "docs/old.md": "x", "docs/new.md": "y"})
    newer = LINES.replace("i", "I").replace("b", "new")
    change(small, {"Makefile": newer, "docs/old.md": None, "docs/new.md": "New\n"})
    plan = upgrade(mine, small)
    assert mine.read("Makefile") == newer.replace("new", "mine")
    assert (mine.read("docs/old.md"), mine.read("docs/new.md")) == ("x", "y")
    assert (plan.dropped, len(plan.clashes)) == (["docs/old.md"], 2)
    mine.commit()
    change(small, {"dvc.yaml": "stages: 2\n"})
    later = upgrade(mine, small)
    assert (later.taken, later.merged, later.clashes) == (["dvc.yaml"], [], [])
    mine.call("git", "apply", *plan.clashes).exits(0)
    assert (mine.read("Makefile"), mine.read("docs/new.md")) == (newer, "New\n")


def test_uncommitted_work_stops_a_merge_before_anything_is_written(small, mine):
    change(mine, {"Makefile": LINES.replace("a", "A")}, commit=False)
    change(small, {"Makefile": LINES.replace("j", "J"), "dvc.yaml": "stages: 2\n"})
    before = files_of(mine)
    with pytest.raises(InputError, match="Commit your changes to Makefile first"):
        upgrade(mine, small)
    assert files_of(mine) == before


def test_what_a_study_reads_and_a_claim_that_was_run_again_stay(small, mine):
    change(mine, {"dvc.lock": "", "reproductions/one/history.jsonl": "1\n2\n"})
    read = ["conf/config.yaml", "conf/prompts/brief.j2", "reproductions/one/claim.yaml"]
    change(small, dict.fromkeys([*read, "conf/arms/long.yaml"], "New\n"))
    plan = upgrade(mine, small)
    assert [mine.read(name) for name in read] == [SMALL[name] for name in read]
    assert (plan.taken, len(plan.offers)) == (["conf/arms/long.yaml"], 2)


def test_cleared_examples_stay_away(small, mine):
    clear_examples(mine.root, known_here(mine.root))
    change(small, {"tests/test_a.py": "a = 2\n", "tests/test_c.py": "", "docs/new.md": ""})
    change(small, {"reproductions/two/claim.yaml": ""})
    assert upgrade(mine, small).taken == ["docs/new.md"]


def test_a_repo_made_by_init_takes_its_own_part_and_a_new_pin(small, tmp_path):
    files = {name: SMALL[name] for name in ("dvc.yaml", "conf/config.yaml")}
    files |= {"Makefile": f"study:\n{LINES}mine:\n", "requirements.txt": "evenhand==0.1\nnltk\n"}
    mine = change(Project(tmp_path / "mine"), files)
    newer = {"dvc.yaml": "stages: 2\n", "conf/tasks/new.yaml": ""}
    left_out = {"conf/study/new.yaml": "", "docs/new.md": "", "Makefile": "theirs\n"}
    change(small, {**newer, **left_out, "src/evenhand/starter/study.mk": f"new:\n{LINES}"})
    commit = upgrade(mine, small).commit
    assert files_of(mine) == files | newer | {
        "Makefile": f"new:\n{LINES}mine:\n",
        "requirements.txt": f"evenhand @ git+file://localhost{small.root}@{commit}\nnltk\n",
        ".template-commit": f"{commit}\n",
    }


def test_nothing_is_written_through_a_link(small, tmp_path):
    mine = small.clone(tmp_path / "mine")
    (mine.root / "docs").rename(tmp_path / "elsewhere")
    (mine.root / "docs").symlink_to(tmp_path / "elsewhere")
    change(small, {"docs/page.md": "New\n", "docs/new.md": "", "docs/old.md": None})
    assert upgrade(mine, small).taken == []


def test_a_wrong_address_ref_or_folder_is_named(small, tmp_path):
    other = change(Project(tmp_path / "other"), {"a.txt": ""})
    small.call("git", "tag", "v2.0").exits(0)
    for repo, source, ref, message in [
        (small, Project(tmp_path / "absent"), "HEAD", "cannot fetch"),
        (small, small, "2.0", 'has no "2.0". Did you mean "v2.0"'),
        (small, other, "HEAD", "has no src/evenhand"),
        (other, small, "HEAD", "No file here came from"),
    ]:
        with pytest.raises(InputError, match=message):
            upgrade(repo, source, ref)


@pytest.mark.parametrize(
    ("own", "new", "kept", "wanted"),
    [
        (b"a\nb\nmine\n", b"a\nB\n", b"a\nB\nmine\n", None),
        (b"a\nmine\nb\n", b"a\nB\n", b"a\nmine\nB\n", None),
        (b"a\nB\n", b"a\nb\nnew\n", b"a\nB\nnew\n", None),
        (b"a\nb\nmine\n", b"a\nb\nnew\n", b"a\nb\nnew\nmine\n", None),
        (b"a\n", b"a\nB\n", b"a\n", b"a\nB\n"),
        (b"a\n=======\n", b"a\nB\n", b"a\n=======\n", b"a\nB\n"),
        (b"\0mine", b"\0new", b"\0mine", b"\0new"),
    ],
)
def test_lines_added_beside_a_change_are_no_clash(own, new, kept, wanted):
    assert merged(own, b"a\nb\n", new) == (kept, wanted or kept)


def test_only_examples_that_are_ours_unedited_and_unused_are_cleared(mine):
    own = {
        "tests/test_mine.py": "",
        "tests/test_a.py": "a = 2\n",
        "reproductions/my/claim.yaml": "",
    }
    own |= {"conf/study/mine.yaml": "samples: data/pics/all.jsonl\n"}
    own |= {"reproductions/one/history.jsonl": "1\n2\n"}
    before = files_of(change(mine, own))
    removed = clear_examples(mine.root, known_here(mine.root)).removed
    assert removed == ["conf/study/vision.yaml", "src/study/see.py", "tests/test_b.py"]
    assert before.keys() - files_of(mine).keys() == set(removed)


@pytest.mark.parametrize(
    ("path", "code", "kept"),
    [
        ("app/main.py", "from study import (\n    see,\n)", {"src/study/see.py"}),
        ("src/shop.py", "DATA / 'pics' / name", {"data/pics/all.jsonl", "data/pics/1.png"}),
        ("go.sh", "evenhand run +study=vision", {*SMALL} - {"tests/test_a.py", "tests/test_b.py"}),
        ("tests/test_mine.py", "from tests import test_a", {"tests/test_a.py"}),
        ("node_modules/one/index.js", "'data/pics'", set()),
    ],
)
def test_examples_that_the_users_code_needs_stay_wherever_it_lies(
    small, tmp_path, path, code, kept
):
    mine = change(small.clone(tmp_path / "mine"), {path: code}, commit=False)
    cleared = clear_examples(mine.root, known_here(mine.root))
    unclaimed = {one for one in (*cleared.kept, *cleared.removed) if "reproductions" not in one}
    assert set(cleared.kept) == kept & unclaimed


@pytest.mark.parametrize("stopped_at", ["a file", "the list"])
def test_an_upgrade_that_was_cut_short_shows_its_clashes_when_run_again(
    small, tmp_path, monkeypatch, capsys, stopped_at
):
    mine = change(copy_of(small, tmp_path / "mine", "zip"), {"Makefile": LINES.replace("b", "my")})
    change(small, {"Makefile": LINES.replace("b", "new"), "docs/page.md": "New\n"})
    monkeypatch.chdir(mine.root)
    settled = SimpleNamespace(run=lambda *_, **__: SimpleNamespace(returncode=0))
    monkeypatch.setattr(starting, "subprocess", settled)
    replacing = upgrading.replacing

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        if stopped_at == "the list":
            patched.setattr(starting, "say", interrupt)
        else:
            patched.setattr(
                upgrading,
                "replacing",
                lambda path: interrupt() if path.name == ".examples.lock" else replacing(path),
            )
        assert execute(["upgrade", "--from", str(small.root)]) == 3
    assert execute(["upgrade", "--from", str(small.root)]) == 1
    assert "Both changed the same lines" in capsys.readouterr().out
    assert "+new" in next(mine.root.glob("Makefile.*.diff")).read_text()
    assert "-my" in next(mine.root.glob("Makefile.*.diff")).read_text()


def test_history_vouches_for_what_is_newer_than_the_stamp_but_not_for_a_colleague(small, tmp_path):
    change(small, {"tests/test_a.py": "a = 2\n", "tests/test_c.py": ""})
    download = change(copy_of(small, tmp_path / "zip", "zip"), {"tests/test_mine.py": ""})
    theirs = small.clone(tmp_path / "theirs")
    theirs.env["GIT_AUTHOR_EMAIL"] = "colleague@example.invalid"
    change(theirs, {"tests/test_mine.py": ""})
    for shared, left in ((theirs, set()), (download, {"test_a.py", "test_c.py"})):
        root = shared.clone(tmp_path / f"{shared.root.name}-again").root
        clear_examples(root, known_here(root))
        assert {path.name for path in (root / "tests").iterdir()} == {"test_mine.py", *left}
    with fetched(str(small.root), "HEAD", root) as source:
        assert len(clear_examples(root, source.every_version()).removed) == 2


def make(repo, *arguments):
    """With this environment in place of a new .venv."""
    return repo.call("make", "-o", "setup", f"BIN={Path(sys.executable).parent}", *arguments)


def make_it_ones_own(repo):
    """Gives the lines that must outlast an upgrade, by file."""
    repo.write("docs/mine.md", "My page\n")
    repo.write("tests/test_mine.py", "def test_mine(): ...\n")
    repo.edit("pyproject.toml", '    "numpy', '    "nltk",\n    "numpy')
    repo.write("Makefile", repo.read("Makefile") + "\nmine:\n\techo mine\n")
    repo.commit()
    return {
        "docs/mine.md": "My page",
        "tests/test_mine.py": "test_mine",
        "pyproject.toml": '"nltk",',
        "Makefile": "\nmine:\n\techo mine\n",
    }


@pytest.mark.slow
def test_a_clone_clears_the_examples_runs_and_takes_an_upgrade(template, server, tmp_path):
    write_stamp(template.root)
    mine = change(template, {"tests/test_newer.py": ""}).clone(tmp_path / "mine")
    own = make_it_ones_own(mine)
    make(mine, "clear-examples").exits(0)
    left = {path.name for path in (mine.root / "reproductions").iterdir()}
    assert left == {".gitattributes", "README.md"}
    assert not (mine.root / "examples").exists()
    assert [path.name for path in (mine.root / "tests").iterdir()] == ["test_mine.py"]
    assert [path.name for path in (mine.root / "data").iterdir()] == ["samples.jsonl"]
    on_server(mine, server)
    assert "few-shot is better" in make(mine, "run", "ARGS=samples.limit=25").exits(0).text
    mine.commit()

    template.edit("Makefile", "HEAD", "main")
    template.edit("pyproject.toml", '    "numpy', '    "newer",\n    "numpy')
    change(template, {"conf/model/newer.yaml": "id: newer\n", "conf/prompts/few-shot.j2": "New"})
    assert "few-shot.j2." in make(mine, "upgrade", f"FROM={template.root}").exits(0).text
    assert all(line in mine.read(name) for name, line in own.items())
    assert '"newer",' in mine.read("pyproject.toml")
    assert "HEAD" not in mine.read("Makefile")
    assert "limit: 25" in mine.read("params.yaml")
    calls = len(server.calls)
    mine.call("dvc", "repro", "freeze").exits(0)
    assert len(server.calls) == calls


@pytest.fixture
def history():
    """This repo as the template, where its history reaches back to the first release."""
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, check=False).returncode:
        pytest.skip("needs the template's git history")
    return Project(ROOT)


def test_a_download_of_the_first_release_loses_nothing(history, tmp_path):
    history.call("git", "archive", "-o", tmp_path / "old.zip", RELEASE).exits(0)
    shutil.unpack_archive(tmp_path / "old.zip", tmp_path / "mine")
    own = make_it_ones_own(mine := Project(tmp_path / "mine"))
    plan = upgrade(mine, history)
    assert (plan.base[:7], plan.clashes) == (RELEASE, [])
    assert all(line in mine.read(name) for name, line in own.items())
    assert "evenhand upgrade" in mine.read("Makefile")
    for path in ("dvc.yaml", "src/evenhand/cli/app.py"):
        assert mine.read(path) == history.call("git", "show", f"HEAD:{path}").text


def test_a_study_of_the_first_release_upgrades_and_pays_nothing_again(history, tmp_path):
    study = unpacked(tmp_path / "study")
    theirs = ["conf/config.yaml", "dvc.lock", "ledger/sums.reviews.jsonl", "src/study/mine.py"]
    theirs += ["data/sums.jsonl", "reproductions/sums/history.jsonl", "conf/prompts/few-shot.j2"]
    before = list(map(study.read, theirs))
    study.commit()
    study.evenhand("upgrade", "--from", ROOT).exits(0)
    assert list(map(study.read, theirs)) == before
    assert study.read("dvc.yaml") == history.call("git", "show", "HEAD:dvc.yaml").text
    assert "evenhand upgrade" in study.read("Makefile")
    with its_server() as server:
        study.call("dvc", "repro", "freeze").exits(0)
        study.evenhand("run", "--yes").exits(0, 1)
    assert not server.calls
