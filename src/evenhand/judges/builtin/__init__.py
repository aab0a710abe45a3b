"""The shipped judges. Each is the function of its name in the file of its name."""

NAMES = (
    "exact",
    "contains",
    "regex",
    "number",
    "math",
    "label",
    "qa_exact",
    "qa_f1",
    "json_keys",
    "markdown_table",
    "script_boundary",
    "derived",
    "drift",
    "llm",
)

VERSIONS: dict[str, int] = {"contains": 2, "number": 2, "label": 2, "json_keys": 2, "llm": 2}
"""A judge that reads any reply differently gets the next number. One that is not here is at 1."""

ALWAYS_STRICT = ("json_keys", "script_boundary")
"""No options make these accept every reply, so their own controls show that they can fail."""
