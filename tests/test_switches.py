import logging

import pytest

import arrowset
from arrowset import progress


@pytest.fixture
def unhashable_map(tmp_path):
    arrowset.Dataset.from_dict({"a": [1]}).save_to_disk(tmp_path / "saved")
    counter = (n for n in range(9))
    yield lambda: arrowset.load_from_disk(tmp_path / "saved").map(lambda row: {"b": next(counter)})
    arrowset.logging.set_verbosity(logging.NOTSET)


def test_verbosity(unhashable_map, caplog):
    unhashable_map()
    assert len(caplog.records) == 1
    arrowset.utils.logging.set_verbosity_error()
    unhashable_map()
    assert (len(caplog.records), arrowset.logging.get_verbosity()) == (1, logging.ERROR)


def test_progress_bars(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_enabled", False)
    rows = arrowset.Dataset.from_dict({"a": range(5)})
    arrowset.enable_progress_bars()
    rows.map(lambda row: row, desc="Counting")
    assert "Counting: 100%" in capsys.readouterr().err
    arrowset.disable_progress_bar()
    rows.map(lambda row: row)
    assert (capsys.readouterr().err, arrowset.are_progress_bars_disabled()) == ("", True)
