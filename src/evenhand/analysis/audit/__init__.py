"""Audits results, by running the functions that each file here lists under `CHECKS`."""

from importlib import import_module
from pkgutil import iter_modules

from evenhand.analysis.align import Aligned
from evenhand.core.records.findings import Finding


def audit(study: Aligned) -> list[Finding]:
    """Run every check on a study's results, and return what they find."""
    modules = (import_module(f"{__name__}.{one.name}") for one in iter_modules(__path__))
    checks = (check for module in modules for check in getattr(module, "CHECKS", ()))
    return [found for check in checks for found in check(study)]
