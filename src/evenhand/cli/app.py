"""Registers the commands by name."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer

from evenhand.cli import claim, compare, manifests, plan, review, run, runs, starting, weights
from evenhand.cli.terminal import say
from evenhand.core.errors import InputError, suggest

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(
        starting.init,
        plan.plan,
        run.run,
        runs.runs,
        runs.diff,
        review.review,
        review.label,
        starting.compose,
        weights.gguf,
    ),
    *(compare.compare, manifests.freeze, manifests.verify, compare.intersect, starting.upgrade),
):
    app.command()(command)
for helper in (starting.clear_examples, starting.settle):
    app.command(hidden=True)(helper)
app.add_typer(claim.app, name="claim")


@app.callback(invoke_without_command=True)
def evenhand(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Fair comparisons of models, prompts, routes and checkpoints that anyone can run again.

    Exits 0 when all is well, 1 on a warning, 2 on a critical finding, and 3 when it could not run.
    """
    if version:
        from importlib.metadata import version as installed

        say(f"evenhand {installed('evenhand')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise InputError(context.get_help())


@cache
def _command() -> Any:
    return typer.main.get_command(app)


def invoke(arguments: Sequence[str]) -> int:
    """Parse the arguments, run the command that they name, and return its exit code."""
    try:
        code = _command()(list(arguments), prog_name="evenhand", standalone_mode=False)
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        raise InputError(_explained(error)) from None
    if code == 130:  # typer's own answer to Ctrl-C
        raise KeyboardInterrupt
    return int(code or 0)


def _explained(error: typer.TyperException) -> str:
    """typer names the nearest command, but lists options in the order of the alphabet."""
    message = error.format_message()
    if near := getattr(error, "possibilities", None):
        option = vars(error)["option_name"]
        message = f"No such option: {option}. {suggest(option, near)}"
    context = getattr(error, "ctx", None)
    return f"{message} See `{context.command_path if context else 'evenhand'} --help`."
