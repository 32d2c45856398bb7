"""Streams are pushed to the Hub as datasets are."""

from arrowset import IterableDataset, IterableDatasetDict, load_dataset


def test_streams_are_pushed_and_streamed_back(hf, hub):
    stream = IterableDataset.from_generator(lambda: ({"n": n} for n in range(10))).map(lambda x: {"half": x["n"] / 2})
    IterableDatasetDict(train=stream, test=stream.take(2)).push_to_hub(
        "me/set", token=hub.token, num_shards={"train": 2, "test": 1}
    )
    stream.skip(7).push_to_hub("me/set", token=hub.token, split="validation")
    pushed = load_dataset("me/set", streaming=True)
    assert {name: len(list(split)) for name, split in pushed.items()} == {"train": 10, "test": 2, "validation": 3}
    assert pushed["train"].num_shards == 2
    assert list(pushed["train"]) == hf.load_dataset("me/set", split="train").to_list() == list(stream)
