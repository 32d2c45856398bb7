"""Running a user's script as a process of its own."""

import subprocess
import sys
import textwrap
import time
from pathlib import Path

TIMEOUT = 120


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def start(script, *arguments, **options):
    """Start `script` in its own folder, with its output piped."""
    command = [sys.executable, "-B", script.name, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=script.parent, text=True, **pipes | options)


def finish(process):
    """The output of a process, which must succeed."""
    try:
        output, errors = process.communicate(timeout=TIMEOUT)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run(script, *arguments, **options):
    return finish(start(script, *arguments, **options))


def wait_until(condition, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Log:
    """Lines that a function appends from any process, without becoming part of its fingerprint."""

    def __init__(self, path):
        self.path = str(path)

    def __call__(self, value=""):
        with open(self.path, "a") as file:
            file.write(f"{value}\n")

    def read(self):
        return Path(self.path).read_text().splitlines() if Path(self.path).exists() else []

    def take(self):
        lines = self.read()
        Path(self.path).unlink(missing_ok=True)
        return lines


def garbage(cache):
    """The files in the cache's results that no finished entry names."""
    import json

    files = {path for path in (cache / "results").rglob("*") if path.is_file()}
    for manifest in (cache / "results").glob("*/*/manifest.json"):
        files -= {manifest, *(manifest.parent / name for name in json.loads(manifest.read_text())["sizes"])}
    return files
