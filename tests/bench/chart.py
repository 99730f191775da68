"""Draws the main loads of a bench.json as SVG: chart.py bench.json > docs/performance.svg"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from loads import CEILINGS, MAIN

WIDTH, LABEL, BAR, ROW = 720, 90, 540, 18


def bars(rates: dict[str, float], top: int) -> Iterator[str]:
    for row, (runner, rate) in enumerate(rates.items()):
        y, length = top + row * ROW, round(BAR * rate / max(rates.values()))
        colour = "#c2410c" if runner == "nixie" else "#cbd5e1" if runner in CEILINGS else "#64748b"
        yield f'<text x="{LABEL - 8}" y="{y + 12}" text-anchor="end">{runner}</text>'
        yield f'<rect x="{LABEL}" y="{y + 1}" width="{length}" height="{ROW - 4}" fill="{colour}"/>'
        yield f'<text x="{LABEL + length + 6}" y="{y + 12}">{rate:,.0f}</text>'


def main() -> None:
    medians = json.loads(Path(sys.argv[1]).read_text())
    parts, top = [], 10
    for name, load in MAIN.items():
        parts.append(f'<text x="10" y="{top + 12}" font-weight="bold">{load.title}, in jobs a second</text>')
        parts += bars({runner: result["rate"] for runner, result in medians[name].items()}, top + ROW)
        top += (len(medians[name]) + 1) * ROW + 12
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" font-family="sans-serif" '
        'font-size="12" fill="#0f172a">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        *parts,
        "</svg>",
        sep="\n",
    )


if __name__ == "__main__":
    main()
