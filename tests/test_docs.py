"""The manual's commands run, its links lead somewhere, and its reference is current.

A page's blocks are taken in order, in a copy of the shipped study on a scripted server. An `sh`
block is run. A `console` block is not, but its commands and flags must exist. Any other block whose
first line is `# path/to/file` is written to that path.
"""

import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from evenhand.cli.app import app
from evenhand.config.yaml import read_yaml
from support.data import ROOT
from support.studies import SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELL_STATE = ("_", "SHLVL", "PWD", "OLDPWD")
# The shell reads each line as it would a user's, and hands `evenhand` over to this process, where
# it starts at once. `make run` would install the package first.
PRELUDE = r"""
exec 3>&1 4<&0 >"$1" 2>&1 </dev/null
evenhand() {
  { printf '%s\0' "$PWD" "$#" "$@"; env -0; printf '\0'; } >&3
  read -r <&4 && cat "$SAID"
}
make() { [ "$1" = setup ] || { [ "$1" = run ] && evenhand run ${2#ARGS=}; }; }
"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    """The language and the text of each, with a list item's indent taken off."""
    found = re.findall(r"(?ms)^( *)```(\w*)\n(.*?)^\1```", text_of(page))
    return [(kind, re.sub(f"(?m)^{indent}", "", text)) for indent, kind, text in found]


def script(page):
    parts = []
    for kind, text in blocks(page):
        if kind == "sh":
            parts.append(text)
        elif kind != "console" and (named := re.match(r"# ([\w./-]+\.\w+)\n", text)):
            body, path = shlex.quote(text[named.end() :]), named[1]
            parts.append(f'mkdir -p "$(dirname {path})"; printf %s {body} > {path}\n')
    return "".join(parts)


def requests(pipe):
    """The folder, the arguments and the environment of each `evenhand` that the shell reaches."""

    def word():
        found = b""
        while (byte := pipe.read(1)) not in (b"\0", b""):
            found += byte
        return found.decode()

    while folder := word():
        arguments = [word() for _ in range(int(word()))]
        yield folder, arguments, dict(pair.split("=", 1) for pair in iter(word, ""))


@pytest.fixture
def follow(here, study, tmp_path, monkeypatch):
    """Runs a page's script, and gives the evenhand commands that it ran."""

    def answer(folder, arguments, environment):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            patch.setattr("sys.stdin", io.StringIO())
            for name in environment.keys() - set(SHELL_STATE):
                patch.setenv(name, environment[name])
            ran = here(*arguments)
        # A user's next command is a new process, which reads an edited module again.
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]
        gate = any(word.startswith("--require") for word in arguments)
        assert ran.code in ((0, 1, 2) if gate else (0, 1)), f"{shlex.join(arguments)}\n{ran.text}"
        if arguments[0] == "init":
            made = study.root / folder / arguments[1]
            shutil.copy(study.root / "conf/model/scripted.yaml", made / "conf/model/smollm2.yaml")
        return ran.exits(0, 1, 2).text

    def run(text):
        log, said, done = tmp_path / "log", tmp_path / "said", []
        with subprocess.Popen(
            ["bash", "-ec", PRELUDE + text, "bash", log],
            cwd=study.root,
            env=study.env | {"DVC_PAGER": "cat", "SAID": str(said)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as shell:
            for folder, arguments, environment in requests(shell.stdout):
                said.write_text(answer(folder, arguments, environment), encoding="utf-8")
                done.append(arguments)
                shell.stdin.write(b"\n")
                shell.stdin.flush()
        assert shell.returncode == 0, text_of(log)[-3000:]
        return done

    return run


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "sh" in dict(blocks(page))], ids=name_of
)
def test_a_page_s_commands_run_in_order(follow, study, page):
    study.write_rows("data/samples.jsonl", SAMPLES[:60])
    study.write("conf/model/smollm2.yaml", study.read("conf/model/scripted.yaml"))
    shutil.copytree(ROOT / "examples", study.root / "examples")
    study.commit()
    follow(script(page))


def test_the_python_example_runs(capsys):
    exec(dict(blocks(ROOT / "docs/compare.md"))["python"], {})
    assert capsys.readouterr().out == "better\n"


def test_the_notebook_example_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(dict(blocks(ROOT / "docs/python.md"))["python"], {"__name__": "__main__"})
    assert "Choose new" in capsys.readouterr().out


def test_a_wrong_command_in_a_page_is_noticed(follow):
    assert follow("A='--ver'\nevenhand ${A}sion | grep evenhand") == [["--version"]]
    with pytest.raises(AssertionError, match="No such option"):
        follow("evenhand run --fresher")
    with pytest.raises(AssertionError, match="missing"):
        follow("cat missing\nevenhand --version")


def unknown_words(line):
    """The subcommands and flags of a line that evenhand does not have."""
    command, words = typer.main.get_command(app), line.split()
    if words[:1] == ["stage"]:  # DVC's own way in, which goes round typer
        return []
    while hasattr(command, "commands") and words and words[0][0].isalpha():
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    flags = {"--help", *(flag for one in command.params for flag in one.opts)}
    given = [word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)]
    return [flag for flag in given if flag not in flags]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_commands_that_are_only_shown_exist(page):
    shown = "".join(text for kind, text in blocks(page) if kind == "console").replace("\\\n", " ")
    lines = re.findall(r"(?m)^\w*\$ (?:.*[ /])??evenhand ([^\n#|;&]*)", shown)
    lines += re.findall(r"`evenhand ([^`]+)`", text_of(page))
    assert {line: odd for line in lines if (odd := unknown_words(line))} == {}


def test_a_command_or_flag_that_does_not_exist_is_noticed():
    assert unknown_words("claim rerun NAME --yes --require=better") == ["--require"]
    assert unknown_words("claim remove NAME") == ["remove"]


def leads_somewhere(target, anchor):
    if not (target.exists() and anchor):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", text_of(target)))
    return anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("reproductions/**/README.md"))],
    ids=name_of,
)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page))
    assert [
        f"{path}#{anchor}"
        for path, anchor in links
        if not leads_somewhere(page.parent / path if path else page, anchor)
    ] == []


def test_every_page_that_the_code_names_exists():
    files = [
        file
        for folder in ("src", "conf", "benchmarks", "ledger", ".github")
        for file in (ROOT / folder).rglob("*.*")
        if file.suffix in (".py", ".yaml", ".yml", ".j2", ".md", ".html", ".js")
    ]
    named = {
        (name_of(file), path, anchor)
        for file in files
        for path, anchor in re.findall(r"(?<![\w/])(docs/[\w-]+\.md)#?([\w-]*)", text_of(file))
    }
    assert named
    assert sorted(one for one in named if not leads_somewhere(ROOT / one[1], one[2])) == []


def test_the_index_lists_every_page():
    index = text_of(ROOT / "docs/README.md")
    assert {page.name for page in PAGES if f"({page.name}" not in index} == {"README.md"}


@pytest.fixture
def reference():
    return runpy.run_path(str(ROOT / "docs/make_reference.py"))


def test_the_reference_is_current(reference):
    assert text_of(ROOT / "docs/reference.md") == reference["page"](), "Run `make reference`."


def test_the_reference_has_every_key_of_the_config():
    page = text_of(ROOT / "docs/reference.md")
    keys = read_yaml(ROOT / "conf/config.yaml").keys() - {"defaults", "effective"}
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_the_reference_is_not_written_with_a_gap(reference, monkeypatch):
    with pytest.raises(ValueError, match="--new has no help text"):
        reference["entry"]("--new", None)
    monkeypatch.setitem(reference["LEVELS"], "new_finding", "note")
    with pytest.raises(ValueError, match="new_finding"):
        reference["page"]()


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("reproductions/*/")), ids=lambda path: path.name
)
def test_a_shipped_claim_s_readme_names_the_model_that_it_ran_on(folder):
    params = read_yaml(folder / "params.yaml")
    readme = text_of(folder / "README.md")
    assert f"evenhand claim rerun {folder.name}" in readme
    models = [params.get("model"), *(arm.get("model") for arm in params["arms"].values())]
    providers = {model["provider"] for model in models if model and "provider" in model}
    assert "SmolLM2" in readme or providers <= {"recorded", "python"}
