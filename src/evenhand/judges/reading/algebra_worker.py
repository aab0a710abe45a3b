"""The process behind `algebra.equal`: one line of JSON in, one out."""

import json
import re
import signal
import sys
from functools import lru_cache
from typing import Any


def serve() -> None:
    """Answer each question on standard input with a line on standard output."""
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

    # With `units`, it drops the letters of 2t and 2ab.
    tidying = LatexNormalizationConfig(
        basic_latex=True, units=False, malformed_operators=True, nits=True, boxed="all"
    )

    @lru_cache(maxsize=1024)
    def parsed(formula: str) -> Any:
        return parse(
            f"${formula}$",
            [LatexExtractionConfig(normalization_config=tidying)],
            parsing_timeout=None,
        )

    # The first use builds the parser's tables, which is no reply's doing.
    verify(parsed(r"\frac{x}{2}"), parsed(r"\sqrt{x}"), timeout_seconds=None)
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        right, given, timeout_s = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, timeout_s)  # unhandled, it ends the process
        # Six places would make every tiny decimal equal to any tiny formula.
        places = 6 + max(
            map(len, re.findall(r"(?<![1-9])\.(0*)[1-9]", f"{right} {given}")), default=0
        )
        same = verify(parsed(right), parsed(given), float_rounding=places, timeout_seconds=None)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(bool(same)), file=answers, flush=True)


if __name__ == "__main__":
    serve()
