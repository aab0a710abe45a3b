"""The shipped judges. Each is the function of its name in the file of its name."""

NAMES = (
    "exact",
    "contains",
    "regex",
    "number",
    "label",
    "json_keys",
    "markdown_table",
    "script_boundary",
    "derived",
    "drift",
    "llm",
)

VERSIONS: dict[str, int] = {"contains": 2, "number": 2, "label": 2, "json_keys": 2, "llm": 2}
"""A judge that reads any reply differently gets the next number. One that is not here is at 1."""
