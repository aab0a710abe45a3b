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
    "tool_call",
    "json_schema",
    "checks",
    "python_tests",
    "logprob",
    "bleu",
    "chrf",
)

VERSIONS: dict[str, int] = {
    "contains": 3,
    "number": 3,
    "label": 3,
    "llm": 3,
    "json_keys": 2,
    "exact": 2,
    "math": 2,
    "qa_exact": 2,
    "qa_f1": 2,
}
"""A judge that reads any reply differently gets the next number. One that is not here is at 1."""

ALWAYS_STRICT = ("json_keys", "script_boundary")
"""No options make these accept every reply, so their own controls show that they can fail."""
