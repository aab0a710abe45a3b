"""Recognises the model ids that their vendors never move to another model."""

import re

from evenhand.config.model import Model

_DATED = re.compile(r".*-20\d\d-?\d\d-?\d\d")
# From the 4.6 generation on, Anthropic's ids have no date and are fixed all the same.
_CLAUDE = re.compile(r"claude-[a-z]+-(4-[6-9]|([5-9]|\d\d)(-\d\d?)?)")


def never_moves(model: Model) -> bool:
    """Say whether the vendor's own API is called, under an id that stands for one model."""
    # On Azure the id is the name of a deployment, behind which any model can be put.
    if model.access != "official_direct" or model.dialect == "azure":
        return False
    return bool(_DATED.fullmatch(model.id) or _CLAUDE.fullmatch(model.id))
