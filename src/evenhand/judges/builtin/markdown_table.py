"""The judge `markdown_table`: the answer holds a table, and every table in it is well formed."""

from itertools import groupby

from pydantic import PositiveInt

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.text_tables import cells, has_pipe, is_separator


@judge(
    operands="the answer alone",
    form_only=True,
    control_options={"columns": None, "rows": None},
    controls=[
        accept("| ore | kg |\n| --- | ---: |\n| tin | 4 |"),
        accept("Here it is.\n\nore | kg\n--- | ---\ntin \\| zinc | 4"),
        reject("| ore | kg |\n| tin | 4 |"),
        reject("| ore | kg |\n| --- |\n| tin | 4 |"),
        reject("| ore | kg |\n| --- | --- |\n| tin | 4 | 5 |"),
        reject("| ore | kg |\n| --- | --- |"),
        reject("tin: 4 kg"),
    ],
)
def markdown_table(
    sample: Sample,
    reply: Reply,
    *,
    columns: PositiveInt | None = None,
    rows: PositiveInt | None = None,
) -> bool | tuple[bool, str]:
    """The answer holds a well-formed Markdown table. Its content is not compared."""
    blocks = [list(lines) for piped, lines in groupby(reply.text.splitlines(), has_pipe) if piped]
    # One line with a pipe in it may be prose.
    tables = [lines for lines in blocks if len(lines) > 1]
    if not tables:
        return False, "there is no table"
    for lines in tables:
        if fault := _fault(lines, columns, rows):
            return False, fault
    return True


def _fault(lines: list[str], columns: int | None, rows: int | None) -> str | None:
    header, separator, *body = lines
    width = len(cells(header, "|"))
    if not is_separator(separator):
        return "the second line is no separator row of dashes"
    if columns and width != columns:
        return f"the header has {width} cells, not {columns}"
    for number, line in enumerate(lines, 1):
        if (count := len(cells(line, "|"))) != width:
            return f"line {number} of the table has {count} cells, and the header has {width}"
    count = sum(not is_separator(line) for line in body)
    if count < len(body):
        return "there is more than one separator row"
    if not count or (rows and count != rows):
        return f"there are {count} rows under the header, not {rows or 'at least 1'}"
    return None
