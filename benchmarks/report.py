"""The ratio table and its chart."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import Row

HEADER = (
    "| Group | Workload | Peer | arrowset | Peer's time | Ratio | Target | Peak MB, ours / peer's |\n"
    "|---|---|---|--:|--:|--:|--:|--:|"
)
_FIGURES = "## Figures\n\n"


def line(row: Row) -> str:
    """One row in Markdown."""
    cells = [
        row.group,
        f"{row.name} ({row.note})" if row.note else row.name,
        row.peer,
        _duration(row.seconds),
        _duration(row.peer_seconds),
        f"{_figure(row.ratio)}x",
        f"{row.target:g}x" + ("" if row.ratio >= row.target else " **missed**"),
        f"{row.megabytes:.0f} / {row.peer_megabytes:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def summary(rows: Sequence[Row]) -> str:
    """How many targets were met, and the geometric mean of W6."""
    text = f"{sum(row.ratio >= row.target for row in rows)} of {len(rows)} rows meet their target."
    if ratios := [row.ratio for row in rows if row.group.startswith("W6")]:
        text += f" W6: geometric mean {geometric_mean(ratios):.1f}x over {len(ratios)} rows, least {min(ratios):.2f}x."
    return text


def publish(rows: Sequence[Row], docs: Path) -> None:
    """Replace the figures at the end of performance.md, and their chart. Of the sweep, each shape gets one line."""
    page = docs / "performance.md"
    ordered = sorted(rows, key=lambda row: (not row.group.startswith("W"), row.group.lower()))
    shapes: dict[tuple[str, str], list[Row]] = {}
    for row in ordered:
        if row.group.startswith("sweep"):
            shapes.setdefault((row.group, re.split(", |: ", row.name)[0]), []).append(row)
    lines = [
        summary(rows),
        "",
        HEADER,
        *(line(row) for row in ordered if not row.group.startswith("sweep")),
        "",
        "### The sweep",
        "",
    ]
    lines += ["| Group | Shape | Calls | Geometric mean | Calls under 1x |", "|---|---|--:|--:|---|"]
    for (group, shape), calls in shapes.items():
        slower = "; ".join(f"{row.name[len(shape) + 2 :]} {row.ratio:.2f}x" for row in calls if row.ratio < 1)
        mean = _figure(geometric_mean(row.ratio for row in calls))
        lines.append(f"| {group} | {shape} | {len(calls)} | {mean}x | {slower or 'none'} |")
    method = page.read_text(encoding="utf-8").partition(_FIGURES)[0]
    page.write_text(method + _FIGURES + "\n".join(lines) + "\n", encoding="utf-8")
    _draw(rows, docs / "ratios.svg")


def _draw(rows: Sequence[Row], path: Path) -> None:
    """Draw, for each group, the geometric mean of its ratios against Hugging Face's libraries, and their range."""
    from matplotlib.figure import Figure

    groups: dict[str, list[float]] = {}
    for row in rows:
        if row.peer in ("datasets", "tokenizers", "transformers"):
            groups.setdefault(row.group, []).append(row.ratio)
    ranked = sorted(groups, key=lambda group: geometric_mean(groups[group]))
    figure = Figure(figsize=(7.5, 0.9 + 0.24 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    for place, group in enumerate(ranked):
        ratios = groups[group]
        mean = geometric_mean(ratios)
        axes.plot([min(ratios), max(ratios)], [place, place], color="#a9c4e4", linewidth=4)
        axes.plot(mean, place, "o", color="#1f5fa8")
        axes.annotate(f"{_figure(mean)}x", (1.01, place), xycoords=("axes fraction", "data"), va="center")
    axes.axvline(1, color="#888888", linewidth=1)
    axes.set_yticks(range(len(ranked)), ranked)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Times faster than Hugging Face's libraries: geometric mean, and range")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    unit, size = next((unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= size)
    return f"{_figure(seconds / (size or 1e-6))} {unit}"
