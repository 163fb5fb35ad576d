"""Putting measured tables into the docs, between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from collections.abc import Iterable, Sequence

from timing import ROOT


def publish(page: str, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    print(f"\n{table}", flush=True)
    path = ROOT / page
    pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    text = pattern.sub(lambda found: f"{found[1]}{table}\n{found[2]}", path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")
