"""`arrowset cache`: list the cached results, and remove old ones."""

import re
import time

import click

from arrowset.cache.store import TEMPORARY
from arrowset.cache.upkeep import Summary, prune, summaries
from arrowset.cli.terminal import harmless
from arrowset.config import cache_root
from arrowset.errors import ArgumentError
from arrowset.io.shards import parse_size

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


@click.command()
@click.argument("action", type=click.Choice(["list", "prune"]), default="list")
@click.option("--older-than", metavar="AGE", help="Prune results that have not been used for so long: 12h, 30d, 0s.")
@click.option("--max-size", metavar="SIZE", help="Prune the least recently used results, down to this total: 50GB.")
@click.option("--cache-dir", help="The cache folder, if it is not the default one.")
def cache(action: str, older_than: str | None, max_size: str | None, cache_dir: str | None) -> None:
    """List the cached results with their size, age and origin, or prune them. A result in use is never removed."""
    root = str(cache_root(cache_dir))
    if (action == "prune") != (older_than is not None or max_size is not None):
        raise ArgumentError("To remove results, run `arrowset cache prune` with --older-than, --max-size or both.")
    if action == "prune":
        limit = None if max_size is None else 0 if max_size == "0" else parse_size(max_size)
        removed = prune(root, older_than=None if older_than is None else _parse_age(older_than), max_size=limit)
        click.echo(f"Removed {_total(removed)}.")
    entries = summaries(root)
    if action == "list" and entries:
        click.echo(f"{'size':>10}  {'last used':>9}  {'rows':>13}  origin")
        for entry in reversed(entries):
            click.echo(_line(entry))
    click.echo(f"{harmless(root)} holds {_total(entries)}.")


def _parse_age(age: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([wdhms])", age.strip().lower())
    if not match:
        raise ArgumentError(f"{age!r} is not an age. Give a number and one of w, d, h, m and s, as in '30d'.")
    return float(match[1]) * _SECONDS[match[2]]


def _line(entry: Summary) -> str:
    seconds = max(time.time() - entry.last_used, 0)
    age = next((f"{seconds // size:.0f}{unit} ago" for unit, size in _SECONDS.items() if seconds >= size), "now")
    rows = "" if entry.num_rows is None else f"{entry.num_rows:,}"
    origin = entry.origin or ("(temporary)" if entry.key == TEMPORARY else "(unfinished)")
    return f"{_size(entry.size):>10}  {age:>9}  {rows:>13}  {harmless(origin)}{'  (in use)' * entry.in_use()}"


def _size(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{size / 1000**power:.1f} {'kMGT'[power - 1]}B" if power else f"{size} B"


def _total(entries: list[Summary]) -> str:
    return f"{len(entries):,} result{'s' * (len(entries) != 1)} ({_size(sum(entry.size for entry in entries))})"
