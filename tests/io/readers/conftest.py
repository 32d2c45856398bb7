import pytest

from arrowset import load_dataset
from arrowset.io.datafile import DataFile
from arrowset.io.readers import format_of, limits, make_source
from arrowset.schema.widen import common_schema, conform


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def load(write):
    """Load files with the given contents. Their suffix chooses the reader."""

    def load(suffix, *contents, library=None, **options):
        paths = [write(f"part{number}.{suffix}", content) for number, content in enumerate(contents)]
        loader = load_dataset if library is None else library.load_dataset
        return loader(format_of(paths[0]), data_files=paths, split="train", **options)

    return load


@pytest.fixture
def stream(write):
    """The rows that a stream gets from the reader."""

    def stream(suffix, *contents, **options):
        from arrowset import Dataset

        files = [DataFile.of(write(f"part{number}.{suffix}", content)) for number, content in enumerate(contents)]
        source = make_source(format_of(files[0].name), files, **options)
        tables = [table for piece in range(len(source.weights())) for table in source.read(piece)]
        schema = common_schema(tables)
        return [row for table in tables for row in Dataset(conform(table, schema))]

    return stream


@pytest.fixture
def block_size(monkeypatch, tmp_path_factory):
    """Set the size of a block, and of a stream's piece to a few blocks. The cache starts anew."""

    def block_size(size):
        monkeypatch.setattr(limits, "BLOCK_BYTES", size)
        monkeypatch.setattr(limits, "STREAM_PIECE_BYTES", 3 * size)
        monkeypatch.setenv("ARROWSET_CACHE", str(tmp_path_factory.mktemp("cache")))

    return block_size


@pytest.fixture
def same_as_datasets(load, hf):
    """Check rows and features. With pandas 3, `datasets` stores some strings as large_string."""

    def same(suffix, *contents, **options):
        features = options.pop("features", lambda library: None)
        import arrowset

        ours = load(suffix, *contents, features=features(arrowset), **options)
        theirs = load(suffix, *contents, library=hf, features=features(hf), **options)
        assert list(ours) == list(theirs)
        assert repr(ours.features) == repr(theirs.features).replace("large_string", "string")

    return same
