"""Feeding a training loop: shuffled epochs through our loader, torch's, TensorFlow's and Grain's."""

from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from benchmarks.harness import workload
from benchmarks.workloads.reading import on_disk, tokenized_texts

BATCH_SIZE = 64


def rows_in(batches, column):
    return sum(len(batch[column]) for batch in batches)


@workload("loader")
def shuffled_epoch(bench):
    import grain
    from torch.utils.data import DataLoader

    rows = bench.scaled(50_000)
    ours, peer = (dataset.remove_columns("text") for dataset in tokenized_texts(bench, rows))
    tensors, peer_tensors = ours.with_format("torch"), peer.with_format("torch")

    def through_torch(dataset):
        return rows_in(DataLoader(dataset, BATCH_SIZE, shuffle=True), "label")

    def through_loader(dataset):
        return rows_in(dataset.loader(BATCH_SIZE, shuffle=True), "label")

    def through_grain(dataset):
        # Without threads, which only slow Grain down when the source holds the GIL.
        batches = grain.MapDataset.source(dataset).shuffle(seed=0).batch(BATCH_SIZE)
        return rows_in(batches.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)), "label")

    baseline = bench.time(lambda: through_torch(peer_tensors))
    bench.compare("torch's DataLoader", lambda: through_torch(tensors), baseline, target=3.5)
    bench.compare("loader", lambda: through_loader(tensors), baseline, target=20, note="beside torch's DataLoader")
    arrays, peer_arrays = ours.with_format("numpy"), peer.with_format("numpy")
    in_memory = list(arrays)
    for name, source in (("Grain over datasets", peer_arrays), ("Grain over a list in memory", in_memory)):
        bench.compare("loader, NumPy", partial(through_loader, arrays), partial(through_grain, source), peer_name=name)


@workload("loader")
def padded_epoch(bench):
    from torch.nn.utils.rnn import pad_sequence
    from torch.utils.data import DataLoader, default_collate

    rng = np.random.default_rng(0)
    lengths = rng.integers(10, 200, bench.scaled(50_000))
    ids = [rng.integers(50_000, size=length, dtype=np.int32) for length in lengths]
    data = {"input_ids": ids, "label": lengths % 2}
    ours, peer = (dataset.with_format("torch") for dataset in on_disk(bench, data))

    def collate(rows):
        padded = pad_sequence([row["input_ids"] for row in rows], batch_first=True)
        return {"input_ids": padded, "label": default_collate([row["label"] for row in rows])}

    bench.compare(
        "loader, padded",
        lambda: rows_in(ours.loader(BATCH_SIZE, shuffle=True, padding=True), "label"),
        lambda: rows_in(DataLoader(peer, BATCH_SIZE, shuffle=True, collate_fn=collate), "label"),
        target=20,
        note="beside torch's DataLoader",
    )


@workload("W5")
def fifty_million_rows(bench):
    from torch.utils.data import DataLoader

    rows, size = bench.scaled(50_000_000), 1024
    ours, peer = on_disk(bench, {"id": np.arange(rows)})
    list(ours.take(10).to_tf_dataset(2))  # TensorFlow's own start-up counts for neither side.

    def whole_pass(batches):
        assert sum(int(np.asarray(batch).sum()) for batch in batches) == rows * (rows - 1) // 2

    def peer_pass(source):
        """The time to the first batch, plus the rest of the epoch at the rate of the next 200."""
        left = -(-rows // size) - 1
        batches, timed = chain.from_iterable([source]), min(200, left)
        first = bench.time(lambda: len(next(batches)), runs=1)
        rest = bench.time(lambda: sum(1 for _ in islice(batches, timed)), runs=1)
        return replace(first, seconds=first.seconds + rest.seconds * left / max(timed, 1))

    note = "the peer's epoch is projected from its start-up and 200 batches"
    bench.record(
        "to_tf_dataset",
        bench.time(lambda: whole_pass(ours.to_tf_dataset(size, "id", shuffle=True))),
        peer_pass(peer.to_tf_dataset(size, "id", shuffle=True)),
        target=8,
        note=note,
    )
    bench.record(
        "loader",
        bench.time(lambda: whole_pass(batch["id"] for batch in ours.with_format("torch").loader(size, shuffle=True))),
        peer_pass(DataLoader(peer.with_format("torch"), size, shuffle=True)),
        target=20,
        note=note,
    )
