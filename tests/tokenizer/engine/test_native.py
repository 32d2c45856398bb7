"""The file of compiled kernels: never stale, never trusted when damaged, and never required."""

import os
import shutil

import pytest
from tokenizers import Tokenizer, models

from arrowset.errors import TokenizerError
from arrowset.tokenizer.engine import Engine, native


@pytest.fixture
def installation(tmp_path, monkeypatch):
    """A copy of the engine's source that was never compiled. Returns its folder and a list of its compilations."""
    native.load()
    code, compilations = native._read(), []
    folder = shutil.copytree(native._HERE, tmp_path / "engine", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(native, "_HERE", folder)
    monkeypatch.setattr(native, "_folders", lambda: [folder / "first", folder / "second"])
    monkeypatch.setattr(native, "_compile", lambda: compilations.append(1) or code)
    restart()
    yield folder, compilations
    restart()


def restart():
    native.load.cache_clear()
    native._file_name.cache_clear()


def load_in_new_process():
    restart()
    native.load()


def test_an_edit_or_damage_compiles_again(installation):
    folder, compilations = installation
    load_in_new_process()
    load_in_new_process()
    assert len(compilations) == 1
    (stored,) = (folder / "first").iterdir()
    stored.write_bytes(stored.read_bytes()[:-1])
    load_in_new_process()
    assert len(compilations) == 2
    with (folder / "kernels" / "text.py").open("a") as file:
        file.write("\n")
    load_in_new_process()
    assert len(compilations) == 3


def test_code_of_another_user_is_not_loaded(installation, monkeypatch):
    _, compilations = installation
    load_in_new_process()
    fstat = os.fstat

    def as_a_stranger(descriptor):
        fields = fstat(descriptor)
        return os.stat_result((*fields[:4], 54321, *fields[5:]))

    monkeypatch.setattr(os, "fstat", as_a_stranger)
    load_in_new_process()
    assert len(compilations) == 2


@pytest.mark.parametrize(("blocked", "compiled"), [(["first"], 1), (["first", "second"], 2)])
def test_folders_that_cannot_be_written(installation, blocked, compiled):
    folder, compilations = installation
    for name in blocked:
        (folder / name).touch()
    load_in_new_process()
    load_in_new_process()
    assert len(compilations) == compiled


def test_only_a_large_job_waits_for_the_compiler(installation, monkeypatch):
    _, compilations = installation
    monkeypatch.delenv("ARROWSET_KERNELS", raising=False)
    engine = Engine(Tokenizer(models.BPE({"a": 0}, [])))
    for n_bytes, compiled in ((10**6, 0), (10**8, 1)):
        engine.expect(n_bytes)
        assert engine.encode_one("aa") == [0, 0]
        assert len(compilations) == compiled


def test_a_failed_compilation_names_the_way_out(monkeypatch):
    monkeypatch.setattr(native, "__package__", "arrowset.absent")
    with pytest.raises(TokenizerError, match="ARROWSET_KERNELS=never"):
        native._compile()
