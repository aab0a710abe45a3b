"""What `lint-imports` cannot hold of the engine's shape."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from importlib import import_module

import grimp
import pytest

from support.data import ROOT

ENGINE = ROOT / "src/evenhand"
TREES = {path: ast.parse(path.read_bytes()) for path in sorted(ENGINE.rglob("*.py"))}


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("evenhand", cache_dir=None)
    imports = {one: graph.find_modules_directly_imported_by(one) for one in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 300


def test_nothing_below_cli_prints_or_prompts():
    talking = {
        f"{path.relative_to(ENGINE)}:{node.lineno}"
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and re.fullmatch("print|input", ast.unparse(node.func))
        # With `file`, it writes to another process of ours.
        if not any(one.arg == "file" and "sys." not in ast.unparse(one) for one in node.keywords)
    }
    assert talking and [place for place in talking if not place.startswith("cli")] == []


def test_every_module_and_public_function_has_a_docstring():
    bare = [
        f"{path.relative_to(ENGINE)} {getattr(node, 'name', '')}"
        for path, tree in TREES.items()
        for node in (tree, *tree.body)
        if isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)
        if not getattr(node, "name", "").startswith("_") and not ast.get_docstring(node)
        if not any("overload" in ast.unparse(one) for one in getattr(node, "decorator_list", ()))
    ]
    assert bare == []


@pytest.mark.parametrize(
    ("place", "parameters"),
    [
        ("dvc.repo.reproduce:_reproduce_stage", "stage kwargs"),
        ("dvc.stage.run:cmd_run", "stage dry run_env"),
        ("dvc.utils.serialize._yaml:parse_yaml", "text path typ"),
        ("dvc.utils.strictyaml:parse_yaml", "text path typ"),
        ("dvc.utils.serialize._common:_dump_data", "path data dumper fs dumper_args"),
        ("dvc.utils.serialize._yaml:_dump_data", "path data dumper fs dumper_args"),
        ("dvc.dvcfile:modify_yaml", "path fs"),
    ],
)
def test_a_function_that_we_replace_still_has_the_signature_that_we_expect(place, parameters):
    module, _, name = place.partition(":")
    found = getattr(import_module(module), name)
    assert list(inspect.signature(found).parameters) == parameters.split()


def test_ray_still_starts_its_api_server_by_the_method_that_we_replace():
    node = pytest.importorskip("ray._private.node").Node
    assert "include_dashboard" in inspect.signature(node.start_api_server).parameters
    assert "self.start_api_server(" in inspect.getsource(node.start_head_processes)
