import subprocess
import sys

import evenhand


def test_the_public_names_are_these_and_all_load():
    names = ["Control", "EvenhandError", "Reply", "Ruling", "Sample"]
    assert evenhand.__all__ == [*names, "accept", "compare", "judge", "load", "reject", "run"]
    assert all(callable(getattr(evenhand, name)) for name in evenhand.__all__)


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, evenhand.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "scipy", "dvc", "httpx", "hydra", "ray"} & set(loaded)


def test_a_run_with_nothing_to_do_needs_no_pandas():
    code = "import sys, evenhand.engine.runner, evenhand.repo.index; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
