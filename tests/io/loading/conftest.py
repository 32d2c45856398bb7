import socket

import pytest

from tests.io.loading.servers import FileServer, Hub


@pytest.fixture
def write(tmp_path):
    """Writes files, given by their paths inside a new folder, and returns the folder."""

    def write(files, folder="data"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / folder

    return write


@pytest.fixture
def only_reach(monkeypatch):
    """Stops every connection but those to one loopback port, before it is made, and fails the test for it."""
    strays = []

    def restrict(port):
        def guard(call, address_of):
            def guarded(*args, **kwargs):
                if tuple(address_of(args)) != ("127.0.0.1", port):
                    strays.append(address_of(args))
                    raise PermissionError("This test may reach its own server only.")
                return call(*args, **kwargs)

            return guarded

        monkeypatch.setattr(socket, "getaddrinfo", guard(socket.getaddrinfo, lambda args: args[:2]))
        monkeypatch.setattr(socket.socket, "connect", guard(socket.socket.connect, lambda args: args[1]))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("arrowset.io.network._PAUSES", (0, 0, 0, 0))

    yield restrict
    assert not strays


@pytest.fixture
def web(only_reach):
    server = FileServer()
    only_reach(server.server_port)
    yield server
    server.stop()


@pytest.fixture
def hub(hf, only_reach, monkeypatch, tmp_path):
    """An empty Hub on loopback, at which huggingface_hub and `datasets` are pointed."""
    from huggingface_hub import HfFileSystem, constants, hf_api

    server = Hub()
    only_reach(server.server_port)
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    monkeypatch.setattr(hf.config, "HF_ENDPOINT", server.url)
    monkeypatch.setattr(hf.config, "USE_PARQUET_EXPORT", False)
    monkeypatch.setattr(hf.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    HfFileSystem.clear_instance_cache()
    yield server
    server.stop()


@pytest.fixture
def same():
    """Asserts that two datasets, or two dicts of them, have the same splits, rows and column order."""

    def same(ours, theirs):
        if isinstance(theirs, dict):
            assert list(ours) == list(map(str, theirs))
            for split in theirs:
                same(ours[str(split)], theirs[split])
        else:
            assert list(ours) == list(theirs)
            assert ours.column_names == theirs.column_names
            assert str(ours.split) == str(theirs.split)

    return same
