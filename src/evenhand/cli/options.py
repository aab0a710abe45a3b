"""Arguments that several commands take."""

from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        help="Hydra overrides, such as model=ollama or samples.limit=40.", show_default=False
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Pay, and go on, without being asked.")]
