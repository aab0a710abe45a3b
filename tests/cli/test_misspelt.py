import pytest

from evenhand.cli import execute


@pytest.mark.parametrize(
    ("typed", "nearest", "help_of"),
    [
        ("lable", "'label'", "evenhand"),
        ("claim rerin", "'rerun'", "evenhand claim"),
        ("run --frsh", '"--fresh"', "evenhand run"),
        ("label --imprt a.csv", '"--import"', "evenhand label"),
    ],
)
def test_a_misspelt_command_or_option_names_the_nearest(typed, nearest, help_of, capsys):
    assert execute(typed.split()) == 3
    assert f"Did you mean {nearest}? See `{help_of} --help`." in capsys.readouterr().err
