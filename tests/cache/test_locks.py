import os
import signal

from arrowset.cache.locks import lock, try_lock
from tests.scripts import start, write


def test_shared_and_exclusive_within_a_process(cache_dir):
    root = str(cache_dir)
    first, second = try_lock(root, "a", shared=True), try_lock(root, "a", shared=True)
    del first
    assert try_lock(root, "a") is None
    second.release()
    with lock(root, "a"):
        assert try_lock(root, "a", shared=True) is None
        assert try_lock(root, "b") is not None


def test_a_killed_holder_frees_its_lock_though_its_child_lives(tmp_path, cache_dir):
    script = write(
        tmp_path / "main.py",
        """
        import os, sys, time
        from arrowset.cache.locks import lock

        held = lock(sys.argv[1], "a")
        lock(sys.argv[1], "b").release()
        if child := os.fork():
            print(child, flush=True)
        time.sleep(100)
        """,
    )
    with start(script, cache_dir) as holder:
        child = int(holder.stdout.readline())
        try:
            assert try_lock(str(cache_dir), "a") is None
            holder.kill()
            holder.wait()
            assert try_lock(str(cache_dir), "a") is not None
        finally:
            holder.kill()
            os.kill(child, signal.SIGKILL)
