"""`load_dataset` on local files, from an empty cache, in the shapes that real data has."""

import csv
import json
import random

from benchmarks.harness import workload

TARGET = 2


def reviews(bench, megabytes=60):
    """Short rows: an id, a label, a score and a sentence."""
    rng = random.Random(0)
    texts = [line[:200] for line in bench.lines(megabytes=30) if len(line) > 20]
    count = bench.scaled(megabytes * 1_000_000 // 170)
    return [
        {"id": row, "label": rng.randrange(5), "score": rng.randrange(1000) / 8, "text": texts[row % len(texts)]}
        for row in range(count)
    ]


def documents(bench):
    """Long rows, with line breaks and quotes inside."""
    lines = bench.lines(megabytes=30) * 2
    return [{"id": start, "text": "\n".join(lines[start : start + 40])} for start in range(0, len(lines), 40)]


def wide(bench):
    rng = random.Random(0)
    names = [f"c{number}" for number in range(500)]
    return [
        {name: rng.randrange(10_000) / 16 if number % 2 else rng.randrange(10_000) for number, name in enumerate(names)}
        for _ in range(bench.scaled(6_000))
    ]


def chats(bench, tools):
    """Conversations. With `tools`, some messages have one more key, which makes the column `Json`."""
    texts = [line[:600] for line in bench.lines(megabytes=30) if len(line) > 20]
    rows = []
    for start in range(0, len(texts) - 4, 4):
        messages = [{"role": ("user", "assistant")[turn % 2], "content": texts[start + turn]} for turn in range(4)]
        if tools and start % 12 == 0:
            messages[1]["tool"] = {"name": "search", "limit": 3}
        rows.append({"id": start, "messages": messages, "meta": {"turns": 4, "rating": start % 5 or None}})
    return rows


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_array(path, rows):
    path.write_text(json.dumps(rows, indent=1))


def write_text(path, rows):
    path.write_text("".join(row["text"].replace("\n", " ") + "\n" for row in rows), encoding="utf-8")


def write_parquet(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pylist(rows)
    pq.write_table(table, path, row_group_size=max(len(rows) * 10_000_000 // table.nbytes, 1))


def load(bench, name, builder, write, rows, files=1, target=TARGET):
    """Write `rows` to `files` files, and time loading them."""
    step = -(-len(rows) // files)
    paths = [bench.folder / f"part-{start:07}.{builder}" for start in range(0, len(rows), step)]
    for number, path in enumerate(paths):
        write(path, rows[number * step : (number + 1) * step])
    pattern = str(bench.folder / "part-*")

    def run(library):
        dataset = library.load_dataset(builder, data_files=pattern, split="train")
        return len(dataset), dataset[0], dataset[len(dataset) // 2], dataset[-1]

    bench.both(f"load_dataset, {name}", run, target=target)
    for path in paths:
        path.unlink()


def usual_shapes(bench, label, builder, write):
    short = reviews(bench)
    load(bench, f"{label}, short rows", builder, write, short)
    load(bench, f"{label}, long documents", builder, write, documents(bench))
    load(bench, f"{label}, 1,000 rows", builder, write, short[:1000])
    load(bench, f"{label}, 300 small files", builder, write, short[:6000], files=300)


@workload("loading")
def csv_files(bench):
    usual_shapes(bench, "CSV", "csv", write_csv)
    load(bench, "CSV, 500 columns", "csv", write_csv, wide(bench))


@workload("loading")
def json_lines(bench):
    usual_shapes(bench, "JSON Lines", "json", write_lines)
    load(bench, "JSON Lines, 500 columns", "json", write_lines, wide(bench))


@workload("loading")
def nested_json(bench):
    load(bench, "JSON Lines, chat messages", "json", write_lines, chats(bench, tools=False))
    load(bench, "JSON Lines, messages with different keys", "json", write_lines, chats(bench, tools=True))
    load(bench, "JSON array", "json", write_array, reviews(bench, megabytes=30))


@workload("loading")
def text_files(bench):
    usual_shapes(bench, "text", "text", write_text)


@workload("loading")
def parquet_files(bench):
    usual_shapes(bench, "Parquet", "parquet", write_parquet)
    load(bench, "Parquet, 500 columns", "parquet", write_parquet, wide(bench))
    load(bench, "Parquet, chat messages", "parquet", write_parquet, chats(bench, tools=False))
