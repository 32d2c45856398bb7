"""Images and sound: stored as files, decoded on reading, and never degraded on the way back."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import soundfile

from arrowset.errors import CastError
from arrowset.schema.cast import cast_column
from arrowset.schema.embed import embed_files
from arrowset.schema.encode import encode_column, encode_columns
from arrowset.schema.features import Audio, Image, List, Value
from arrowset.schema.fields import feature_of, field_of, schema_of

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture
def jpeg(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(PIXELS).save(tmp_path / "turned.jpg", exif=exif)
    return str(tmp_path / "turned.jpg")


def stored(values, **options):
    field, array = encode_column("x", values, **{how: field_of("x", feature) for how, feature in options.items()})
    return feature_of(field), array.to_pylist()


@pytest.mark.parametrize("mode", [None, "L"])
def test_images_decode_as_in_datasets(hf, jpeg, mode):
    values = [jpeg, Path(jpeg), Path(jpeg).read_bytes(), {"path": jpeg}, PIXELS, PIL.Image.fromarray(PIXELS)]
    for value, file in zip(values, stored(values, declared=Image(mode))[1], strict=True):
        expected = hf.Image(mode).decode_example(hf.Image().encode_example(value))
        assert np.array_equal(Image(mode).decode_example(file), expected)


@pytest.mark.parametrize(
    "pixels", [PIXELS, PIXELS[..., 0] * np.float32(0.1), PIXELS[..., 0] * np.int64(999), PIXELS[..., 0] > 9]
)
def test_pixels_are_kept_exactly(pixels):
    assert np.array_equal(Image().decode_example(Image().encode_example(pixels)), pixels)


def test_pixels_that_no_image_holds():
    with pytest.raises(CastError, match=r"row 0: .*Array3D"):
        stored([PIXELS / 255], declared=Image())


def test_an_image_is_inferred_at_any_depth():
    image = PIL.Image.fromarray(PIXELS)
    assert stored([{"pages": [image, None]}])[0] == {"pages": List(Image())}


def test_an_unchanged_image_keeps_its_file_and_a_changed_one_its_changes(jpeg):
    file = {"bytes": Path(jpeg).read_bytes(), "path": None}
    image = Image().decode_example(file)
    assert stored([image], hint=Image())[1] == [file]
    image.putpixel((0, 0), (1, 2, 3))
    assert np.array_equal(Image().decode_example(stored([image], hint=Image())[1][0]), image)
    with PIL.Image.open(jpeg) as opened:
        assert stored([opened])[1] == [{"bytes": None, "path": jpeg}]
        opened.thumbnail((4, 4))
        assert max(Image().decode_example(stored([opened])[1][0]).size) == 4


def test_what_overwrites_an_image_may_be_something_else(jpeg):
    assert stored([jpeg, PIXELS, None], hint=Image())[0] == Image()
    assert stored(["a caption"], hint=Image())[0] == Value("string")
    assert stored([np.ones(2)], hint=Image())[0] == List(Value("float64"))


def test_postscript_is_not_run():
    buffer = io.BytesIO()
    PIL.Image.fromarray(PIXELS).save(buffer, "EPS")
    with pytest.raises(CastError, match="PostScript"):
        Image().decode_example({"bytes": buffer.getvalue(), "path": None})


def test_paths_are_cast_and_embedded(jpeg):
    field, paths = encode_column("x", [jpeg, None])
    assert cast_column(field, paths, field_of("x", Image())).to_pylist() == [{"bytes": None, "path": jpeg}, None]
    table = encode_columns({"a": [jpeg], "b": [[jpeg, None]]}, declared=schema_of({"a": Image(), "b": [Image()]}))
    file = {"bytes": Path(jpeg).read_bytes(), "path": "turned.jpg"}
    assert embed_files(table).to_pylist() == [{"a": file, "b": [file, None]}]
    assert embed_files(table).schema.equals(table.schema, check_metadata=True)


def test_samples_are_kept_exactly():
    samples = np.random.default_rng(0).uniform(-1, 1, 800).astype(np.float32)
    sound = Audio().decode_example(Audio().encode_example({"array": samples, "sampling_rate": 8000}))
    assert np.array_equal(sound["array"], samples)
    assert sound["sampling_rate"] == 8000


def test_resampling_and_channels(tmp_path):
    wave = np.sin(np.arange(8000) * 2 * np.pi * 100 / 8000) / 2
    soundfile.write(tmp_path / "a.flac", np.stack([wave, wave], axis=1), 8000)
    file = Audio().encode_example(tmp_path / "a.flac")
    sound = Audio(sampling_rate=4000).decode_example(file)
    assert (sound["sampling_rate"], sound.channels.shape) == (4000, (2, 4000))
    assert np.allclose(sound["array"][100:-100], wave[::2][100:-100], atol=1e-3)
    samples = Audio(num_channels=1).decode_example(file).get_samples_played_in_range(0.5)
    assert (tuple(samples.data.shape), samples.duration_seconds) == ((1, 4000), 0.5)
    assert stored([sound]) == (Audio(4000), [file])
    sound["array"] *= 0
    assert not Audio().decode_example(stored([sound], hint=Audio())[1][0])["array"].any()
