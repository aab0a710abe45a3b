"""Draws each study's difference with its interval: figure.py OUT.svg HOME..."""

import json
import sys
from html import escape
from pathlib import Path


def x(difference: float) -> float:
    return round(260 + 500 * difference, 1)


def row(home: Path, y: int) -> str:
    found = json.loads((home / "out/report/report.json").read_text("utf-8"))["comparisons"][0]
    low, high = found["interval"]
    return (
        f'<text x="10" y="{y + 5}">{escape(home.name)}</text>'
        f'<path d="M{x(low)} {y}H{x(high)}" stroke="navy" stroke-width="2"/>'
        f'<circle cx="{x(found["difference"])}" cy="{y}" r="5" fill="navy"/>'
    )


if __name__ == "__main__":
    out, *homes = map(Path, sys.argv[1:])
    bottom = 30 * len(homes) + 40
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="460" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="14"><rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20">Runs minus letters, in points, with 95% intervals</text>',
        f'<path d="M{x(0)} 30V{bottom}" stroke="grey"/>',
        *(row(home, 50 + 30 * number) for number, home in enumerate(homes)),
        *(
            f'<text x="{x(at / 100)}" y="{bottom + 20}" text-anchor="middle">{at}</text>'
            for at in range(-30, 31, 10)
        ),
        "</svg>",
    ]
    out.write_text("\n".join(parts), encoding="utf-8")
