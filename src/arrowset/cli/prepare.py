"""`arrowset prepare`: from raw files to a saved, tokenized dataset."""

import os
import time
from typing import Any

import click

from arrowset.api.load import load_dataset
from arrowset.errors import ArgumentError, listed
from arrowset.io.locations import public
from arrowset.io.readers import FORMATS, format_of
from arrowset.tokenizer.plan import Options
from arrowset.tokenizer.tokenizer import Tokenizer, as_tokenizer

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("--tokenizer", "name", required=True, metavar="NAME|PATH", help="A Hub name, folder or tokenizer.json.")
@click.option("--out", required=True, metavar="DIR", help="Where to save the dataset: a folder or a URL.")
@click.option("--column", default="text", show_default=True, help="The column that holds the text.")
@click.option("--pair-column", help="The column that holds the second text of each pair.")
@click.option("--drop-text", is_flag=True, help="Leave the text out of the result.")
@click.option("--max-length", type=_COUNT, metavar="N", help="Truncate each row to N tokens.")
@click.option("--pad", is_flag=True, help="Pad each row to --max-length, or else to the longest.")
@click.option("--no-special-tokens", is_flag=True, help="Do not add the tokenizer's special tokens.")
@click.option("--pack", type=_COUNT, metavar="N", help="Pack the tokens into rows of N. Only token columns remain.")
@click.option("--best-fit", is_flag=True, help="With --pack: keep documents whole.")
@click.option("--eos", is_flag=True, help="With --pack: end each document with the end-of-text token.")
@click.option("--position-ids", is_flag=True, help="With --pack: add positions that restart at each document.")
@click.option("--drop-last", is_flag=True, help="With --pack: drop the last, unfinished row.")
@click.option("--format", "builder", type=click.Choice(FORMATS), help="By default, the names of the files tell.")
@click.option("--sep", help=r"The field separator of a CSV file, such as ';' or '\t'.")
@click.option("--encoding", help="The encoding of the files. [default: UTF-8]")
@click.option("--skiprows", type=_COUNT, metavar="N", help="Skip N lines above the header of a CSV file.")
@click.option("--on-bad-lines", type=click.Choice(["error", "skip"]), help="What a malformed line does.")
@click.option("--field", help="The key of a JSON file that holds the rows.")
@click.option("--sample-by", type=click.Choice(["line", "paragraph", "document"]), help="A row of a text file.")
@click.option("--executor", type=click.Choice(["ray"]), help="Load and tokenize on your Ray cluster.")
@click.option("--cache-dir", metavar="DIR", help="Where work in progress is kept, so that a run can resume.")
def prepare(inputs: tuple[str, ...], name: str, out: str, **options: Any) -> None:
    """Tokenize INPUT and save it, with its other columns, for `load_from_disk`.

    INPUT is one or more files or patterns of one format, a folder, a URL or a dataset on the Hub.
    """
    started = time.perf_counter()
    _check(out, options)
    tokenizer = as_tokenizer(name)
    tokenizing, packing = _tokenizing(tokenizer, options), _packing(tokenizer, options)
    pipeline, _ = tokenizer.plan(Options(**tokenizing))
    if not options["executor"]:
        pipeline.engine.expect(sum(os.path.getsize(file) for file in inputs if os.path.isfile(file)))

    splits = _load(inputs, options)
    columns = [column for column in (options["column"], options["pair_column"]) if column is not None]
    removed = columns if options["drop_text"] else None
    for split, dataset in splits.items():
        dataset = dataset.tokenize(
            tokenizer, *columns, remove_columns=removed, executor=options["executor"], **tokenizing
        )
        splits[split] = dataset.pack(**packing) if packing else dataset
    (splits if len(splits) > 1 else splits[split]).save_to_disk(out)

    rows, tokens = sum(map(len, splits.values())), sum(map(_count_tokens, splits.values()))
    click.echo(
        f"Saved {rows:,} rows, {tokens:,} tokens, to {public(out)} in {time.perf_counter() - started:.1f} seconds."
    )


def _check(out: str, options: dict[str, Any]) -> None:
    if not out or os.path.isfile(out):
        raise ArgumentError(f"--out needs the name of a folder, and {out!r} is {'a file' if out else 'empty'}.")
    for flag in ("best_fit", "eos", "position_ids", "drop_last"):
        if options[flag] and not options["pack"]:
            raise ArgumentError(f"--{flag.replace('_', '-')} applies to packing. Add --pack N.")
    if options["pad"] and options["pack"]:
        raise ArgumentError("--pad would fill packed rows with padding. Use either --pad or --pack.")


def _tokenizing(tokenizer: Tokenizer, options: dict[str, Any]) -> dict[str, Any]:
    max_length = options["max_length"]
    if options["pad"] and tokenizer.pad_token is None:
        raise ArgumentError(f"--pad needs a padding token, and {tokenizer.name_or_path} has none.")
    return {
        "add_special_tokens": not options["no_special_tokens"],
        "truncation": max_length is not None,
        "max_length": max_length,
        "padding": options["pad"] and ("max_length" if max_length else "longest"),
    }


def _packing(tokenizer: Tokenizer, options: dict[str, Any]) -> dict[str, Any] | None:
    if not options["pack"]:
        return None
    end = tokenizer.eos_token_id if tokenizer.eos_token is not None else tokenizer.sep_token_id
    if options["eos"] and end is None:
        raise ArgumentError(f"--eos needs an end-of-text token, and {tokenizer.name_or_path} names none.")
    return {
        "length": options["pack"],
        "strategy": "best_fit" if options["best_fit"] else "split",
        "columns": tokenizer.plan(Options())[1].keys,
        "separator": end if options["eos"] else None,
        "position_ids": options["position_ids"],
        "drop_last": options["drop_last"],
    }


def _load(inputs: tuple[str, ...], options: dict[str, Any]) -> Any:
    names = ("sep", "encoding", "skiprows", "on_bad_lines", "field", "sample_by", "executor", "cache_dir")
    given = {name: options[name] for name in names if options[name] is not None}
    if given.get("sep") == r"\t":
        given["sep"] = "\t"
    builder, *others = {options["builder"] or format_of(file) for file in inputs}
    if builder and not others:
        return load_dataset(builder, data_files=list(inputs), **given)
    if len(inputs) == 1 and not os.path.isfile(inputs[0]):
        return load_dataset(inputs[0], **given)
    raise ArgumentError(f"The names {listed(map(public, inputs), 5)} do not tell of one format. Give it with --format.")


def _count_tokens(dataset: Any) -> int:
    tables = dataset._view.project(["input_ids"]).batches()
    return sum(len(chunk.flatten()) for table in tables for chunk in table[0].chunks)
