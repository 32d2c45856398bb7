"""Runs workloads beside their peers, each module in a fresh process, and prints the ratio table."""

import compileall
import json
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click

from benchmarks import report, workloads
from benchmarks.harness import Row, Settings
from benchmarks.runner import chosen, run_module
from examples.docstrings import docstrings

os.environ.update(
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_DATASETS_DISABLE_PROGRESS_BARS="1",
    TF_CPP_MIN_LOG_LEVEL="3",
    PYTHONWARNINGS="ignore",
)

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("names", nargs=-1)
@click.option("--corpus", type=_FILE, help="English text, one document a line. Default: docstrings, repeated.")
@click.option("--mixed-corpus", type=_FILE, help="Text in several languages. Default: the English corpus.")
@click.option("--scale", default=1.0, help="Multiplies the size of every input.")
@click.option("--only", default="", help="Keep to the rows whose names hold this regular expression.")
@click.option("--save", type=Path, help="Add the rows to this JSON Lines file, in place of earlier ones.")
@click.option("--publish", is_flag=True, help="Write all the saved rows and their chart into docs/performance.md.")
def main(
    names: tuple[str, ...],
    corpus: Path | None,
    mixed_corpus: Path | None,
    scale: float,
    only: str,
    save: Path | None,
    publish: bool,
) -> None:
    """Run the workloads with these NAMES (a group such as W3, a module or a function), or all of them."""
    modules = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    modules = [module for module in modules if module in names] if set(names) <= set(modules) and names else modules
    modules = [module for module in modules if chosen(module, names)]
    if not modules:
        raise click.UsageError(f"No workload is called {' or '.join(names)}. See benchmarks/workloads.")
    # pip compiles what it installs, but not an editable package, and whole processes are timed.
    compileall.compile_dir(Path(find_spec("arrowset").origin).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        if corpus is None:
            corpus = Path(folder, "corpus.txt")
            text = "".join(" ".join(row["text"].split()) + "\n" for row in docstrings())
            corpus.write_text(text * int(70e6 * scale / len(text) + 1), encoding="utf-8")
        settings = Settings({"english": corpus, "mixed": mixed_corpus or corpus}, scale, only)
        results = save or Path(folder, "rows.jsonl")
        results.touch()
        print(report.HEADER, flush=True)
        failed = False
        for module in modules:
            process = multiprocessing.get_context("spawn").Process(
                target=run_module, args=(module, names, settings, results)
            )
            process.start()
            process.join()
            failed |= process.exitcode != 0
        rows = [Row(**json.loads(text)) for text in results.read_text().splitlines()]
    rows = list({(row.group, row.name, row.peer): row for row in rows}.values())
    print(f"\n{report.summary(rows)}")
    if publish:
        report.publish(rows, Path(__file__).parent.parent / "docs")
    sys.exit(failed)


if __name__ == "__main__":
    main()
