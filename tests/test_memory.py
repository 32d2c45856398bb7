"""A dataset of 2 GB goes through each kind of step in a fraction of that memory."""

import pytest

from tests import scripts

PIPELINE = """
    import pyarrow.compute as pc
    import arrowset
    from benchmarks.harness import MemoryWatch

    ROWS = 2_000_000
    with open("rows.jsonl", "w") as file:
        for row in range(ROWS):
            file.write(f'{{"id": {row}, "text": "{row * 7919 % (ROWS // 2):07} {"some words " * 90}"}}\\n')

    def step(name, call):
        with MemoryWatch() as memory:
            result = call()
        print(name, memory.peak >> 20)
        return result

    ds = step("load", lambda: arrowset.load_dataset("json", data_files="rows.jsonl", split="train"))
    ds = step("map", lambda: ds.map(lambda row: {"text": row["text"].upper()}))
    ds = step("filter", lambda: ds.filter(pc.field("id") >= 2))
    ordered = step("sort", lambda: ds.sort("text"))
    assert [text[:7] for text in ordered[[0, -1]]["text"]] == ["0000000", "0999999"]
    assert len(step("drop_duplicates", lambda: ds.drop_duplicates("text"))) == ROWS // 2
    step("save", lambda: ds.shuffle(0).save_to_disk("saved"))
    assert step("loader", lambda: sum(len(batch["id"]) for batch in ds.loader(256, shuffle=True))) == ROWS - 2
    assert step("stream", lambda: sum(1 for _ in ds.to_iterable_dataset(8).shuffle(0))) == ROWS - 2
"""


@pytest.mark.long
def test_two_gigabytes_take_little_memory(tmp_path, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.setattr(scripts, "TIMEOUT", 400)
    peaks = dict(line.split() for line in scripts.run(scripts.write(tmp_path / "main.py", PIPELINE)).splitlines())
    print(peaks)
    assert len(peaks) == 8
    assert {name: peak for name, peak in peaks.items() if int(peak) > 700} == {}
