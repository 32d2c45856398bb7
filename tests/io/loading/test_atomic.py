import json
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from arrowset.io import atomic
from arrowset.io.atomic import atomic_file, atomic_folder, settle


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyError), atomic_file(path) as file:
        file.write(b"half")
        raise KeyError
    assert contents(tmp_path) == {"out": "old"}
    with path.open() as reader, atomic_file(path) as file:
        file.write(b"new")
        assert reader.read() == "old"
    assert contents(tmp_path) == {"out": "new"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_links_are_written_through_and_pipes_are_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with atomic_file(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_file(tmp_path / "pipe") as file:
        file.write(b"piped")
    assert os.read(reader, 10) == b"piped"
    os.close(reader)


def test_writers_of_one_target_take_turns(tmp_path):
    def write(letter):
        for _ in range(20):
            with atomic_folder(tmp_path / "out") as staged:
                for name in "ab":
                    (staged / name).write_text(letter)

    threads = [threading.Thread(target=write, args=(letter,)) for letter in "xyz"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(contents(tmp_path)) in (["out/a", "out/b"], ["out/b", "out/a"])
    assert len(set(contents(tmp_path).values())) == 1


@pytest.mark.parametrize("extra", [{}, {"notes": "mine"}])
def test_only_output_that_replaces_older_files_is_flushed_and_before_they_go(tmp_path, monkeypatch, extra):
    def save(text):
        with atomic_folder(tmp_path / "out") as staged:
            (staged / "a").write_text(text)
        with atomic_file(tmp_path / "file") as file:
            file.write(text.encode())

    def flush(descriptor):
        flushed[os.fstat(descriptor).st_ino] = {name: (tmp_path / name).read_text() for name in ("out/a", "file")}

    flushed = {}
    monkeypatch.setattr(os, "fsync", flush)
    (tmp_path / "out").mkdir()
    for name, text in extra.items():
        (tmp_path / "out" / name).write_text(text)
    save("old")
    assert not flushed
    save("new")
    for name in ("out/a", "file"):
        assert (tmp_path / name).read_text() == "new" and flushed[(tmp_path / name).stat().st_ino][name] == "old"


def test_the_working_directory_stays_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with atomic_folder(".") as staged:
        (staged / "a").write_text("new")
    assert os.listdir(".") == ["a"]


def test_a_file_system_without_exchange_gets_the_same_result(write, monkeypatch):
    target = write({"a": "old", "gone/b": "old"})
    monkeypatch.setattr(atomic, "_exchange", lambda first, second: False)
    with atomic_folder(target, lambda _: ["a", "gone/b"]) as staged:
        (staged / "a").write_text("new")
    assert os.listdir(target) == ["a"] and contents(target.parent) == {"data/a": "new"}


def test_a_journal_that_came_with_the_data_cannot_reach_outside(write, tmp_path):
    write({"keep": "mine"}, "other")
    settle(write({".arrowset-commit/.arrowset-obsolete": f'["../other/keep", "{tmp_path}/other/keep"]'}))
    assert contents(tmp_path) == {"other/keep": "mine"}


# Forks a writer that is killed before its n-th change to the file system, for each n, and prints what it left.
KILLED_AT_EACH_STEP = """
import itertools, json, os, shutil, signal, sys
from pathlib import Path
from arrowset.io.atomic import atomic_folder, settle

root, extra = Path(sys.argv[1]), sys.argv[2:]
target = root / "out"

def save(version, names):
    with atomic_folder(target, lambda _: ["a", "old/b", "new/c"]) as staged:
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(version)

def listing(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()}

for step in itertools.count():
    shutil.rmtree(root)
    save("old", ["a", "old/b"])
    for name in extra:
        (target / name).write_text("mine")
    if not os.fork():
        changes = itertools.count()
        events = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(lambda event, _: event in events and next(changes) == step and os.kill(os.getpid(), 9))
        save("new", ["a", "new/c"])
        os._exit(0)
    status = os.wait()[1]
    assert all((target / name).read_text() == "mine" for name in extra)
    settle(target)
    left = listing(target)
    save("next", ["a"])
    print(json.dumps([left, listing(root), os.listdir(root)]))
    if status == 0:
        break
"""


@pytest.mark.parametrize("extra", [[], ["notes.txt"]])
def test_a_kill_at_any_step_leaves_one_whole_version_and_the_next_run_no_garbage(tmp_path, extra):
    output = subprocess.check_output([sys.executable, "-c", KILLED_AT_EACH_STEP, tmp_path, *extra], text=True)
    mine = dict.fromkeys(extra, "mine")
    versions = [{"a": "old", "old/b": "old", **mine}, {"a": "new", "new/c": "new", **mine}]
    outcomes = [json.loads(line) for line in output.splitlines()]
    assert {versions.index(left) for left, _, _ in outcomes} == {0, 1}
    for _, after, entries in outcomes:
        assert after == {f"out/{name}": text for name, text in {"a": "next", **mine}.items()}
        assert entries == ["out"]


def test_the_next_writer_of_a_file_clears_what_a_killed_one_left(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    script = (
        "import os, sys; from arrowset.io.atomic import atomic_file\n"
        "with atomic_file(sys.argv[1]) as file: file.write(bytes(100_000)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "old"
    with atomic_file(path) as file:
        file.write(b"new")
    assert contents(tmp_path) == {"out": "new"}
