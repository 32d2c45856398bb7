"""The `Audio` feature. soundfile decodes a recording only when its row is read."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from arrowset.errors import ArgumentError, CastError
from arrowset.extras import require
from arrowset.schema.media import FileFeature, read_file


class AudioSamples(NamedTuple):
    """Samples as a torch tensor of shape (channels, frames), with their rate and their place in time."""

    data: Any
    pts_seconds: float
    duration_seconds: float
    sample_rate: int


class DecodedAudio(dict[str, Any]):
    """A recording: `array` (float32, the mean of the channels), `sampling_rate` and `path`.

    The attribute `channels` holds them all, in the shape (channels, frames).
    """

    def __init__(self, channels: np.ndarray, sampling_rate: int, source: dict[str, Any]) -> None:
        super().__init__(path=source["path"], array=channels.mean(axis=0), sampling_rate=sampling_rate)
        self.channels = channels
        self._rate = sampling_rate
        self._source = source

    def get_all_samples(self) -> AudioSamples:
        """All channels as a torch tensor, as the decoder of `datasets` gives them."""
        return self.get_samples_played_in_range()

    def get_samples_played_in_range(
        self, start_seconds: float = 0.0, stop_seconds: float | None = None
    ) -> AudioSamples:
        """The samples between two times."""
        stop = None if stop_seconds is None else round(stop_seconds * self._rate)
        data = self.channels[:, round(start_seconds * self._rate) : stop]
        return AudioSamples(require("torch").tensor(data), start_seconds, data.shape[1] / self._rate, self._rate)

    def unchanged_source(self) -> dict[str, Any] | None:
        """The file that this came from, unless the samples or the rate have been changed since."""
        same = self["sampling_rate"] == self._rate and np.array_equal(self["array"], self.channels.mean(axis=0))
        return self._source if same else None


def _has_samples(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() - {"path"} == {"array", "sampling_rate"}


@dataclass(eq=False)
class Audio(FileFeature):
    """A sound file, read at `sampling_rate` and with `num_channels`, or as it was recorded where they are None."""

    sampling_rate: int | None = None
    decode: bool = True
    num_channels: int | None = None
    stream_index: int | None = None
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "dict"

    def decode_example(self, value: dict[str, Any], token_per_repo_id: dict[str, Any] | None = None) -> DecodedAudio:
        """The samples of a stored file."""
        self._check_decodes()
        if self.stream_index:
            raise ArgumentError("Audio decodes only the first stream of a file. Use Audio(decode=False) for others.")
        file = io.BytesIO(read_file(value, token_per_repo_id))
        frames, rate = require("soundfile").read(file, dtype="float32", always_2d=True)
        if self.sampling_rate not in (None, rate):
            frames, rate = require("soxr").resample(frames, rate, self.sampling_rate), self.sampling_rate
        if self.num_channels not in (None, frames.shape[1]):
            frames = np.repeat(frames.mean(axis=1, keepdims=True), self.num_channels or 1, axis=1)
        return DecodedAudio(frames.T, rate, value)

    def resembles(self, value: Any) -> bool:
        return _has_samples(value) or super().resembles(value)

    def _encode_decoded(self, value: Any) -> dict[str, Any]:
        if not _has_samples(value):
            raise CastError(
                f"Audio cannot store this {type(value).__name__}. Give a path, a file's bytes, "
                "or a dict with just 'array' and 'sampling_rate'."
            )
        if isinstance(value, DecodedAudio) and (source := value.unchanged_source()):
            return source
        samples = np.asarray(value["array"])
        if samples.dtype not in (np.int16, np.int32):
            samples = samples.astype(np.float32)
        subtype = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT"}[samples.dtype.name]
        buffer = io.BytesIO()
        require("soundfile").write(buffer, samples.T, int(value["sampling_rate"]), subtype=subtype, format="WAV")
        return {"bytes": buffer.getvalue(), "path": None}
