import numpy as np
import pytest
import soundfile

from geotiny import GeotinyError
from geotiny.trainer.data import read_training


def make_tone(rate_hz):
    return 0.25 * np.sin(2 * np.pi * 440 * np.arange(rate_hz // 4) / rate_hz)


def write_clip(path, samples=None, rate_hz=8000, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, make_tone(rate_hz) if samples is None else samples, rate_hz, subtype)


@pytest.fixture
def clip_directory(tmp_path):
    for name in "hum/0.wav", "whine/0.wav":
        write_clip(tmp_path / name)
    return tmp_path


def test_every_encoding_gives_the_same_samples(clip_directory):
    for subtype in "PCM_U8", "PCM_24", "PCM_32", "FLOAT", "ULAW":
        write_clip(clip_directory / f"hum/{subtype}.WAV", subtype=subtype)
    write_clip(clip_directory / "hum/fast.flac", rate_hz=44_100)
    write_clip(clip_directory / "hum/stereo.wav", make_tone(8000)[:, None] * [0.5, 1.5])
    dataset = read_training([clip_directory])
    assert dataset.sample_rate_hz == 8000 and dataset.labels.tolist() == ["hum"] * 8 + ["whine"]
    assert "Resampled 1 clip(s) to 8,000 Hz." in dataset.notes
    for clip in dataset.clips.samples:
        np.testing.assert_allclose(clip[20:-20] / 2**15, make_tone(8000)[20:-20], atol=0.01)


@pytest.mark.parametrize("byte_count", [0, 20, 44])
def test_corrupt_or_empty_file_is_named(clip_directory, byte_count):
    content = (clip_directory / "hum/0.wav").read_bytes()[:byte_count]
    (clip_directory / "hum/bad.wav").write_bytes(content)
    with pytest.raises(GeotinyError, match=r"bad\.wav"):
        read_training([clip_directory])


def test_silent_truncated_and_foreign_files_are_named(clip_directory):
    write_clip(clip_directory / "hum/muted.wav", np.zeros(2000))
    (clip_directory / "hum/cut.wav").write_bytes((clip_directory / "hum/0.wav").read_bytes()[:2000])
    (clip_directory / "hum/table.csv").write_text("x,y\n1,2\n")
    dataset = read_training([clip_directory])
    assert len(dataset.labels) == 3
    for name in "muted.wav", "cut.wav", "table.csv":
        assert name in " ".join(dataset.notes)


@pytest.mark.parametrize(
    "pattern", ["{word}_{speaker}_0.wav", "{word}/{speaker}_nohash_0.wav", "{word}/{speaker}_0.wav"]
)
def test_paths_give_the_words_and_the_speakers(tmp_path, pattern):
    for word in "no", "yes":
        for speaker in "ann", "bo", "cy":
            write_clip(tmp_path / pattern.format(word=word, speaker=speaker))
    dataset = read_training([tmp_path])
    assert dataset.labels.tolist() == ["no"] * 3 + ["yes"] * 3
    assert dataset.groups.tolist() == [0, 1, 2] * 2


def test_floats_that_are_counts_are_refused(clip_directory):
    write_clip(clip_directory / "hum/counts.wav", make_tone(8000) * 2**15, subtype="FLOAT")
    with pytest.raises(GeotinyError, match=r"counts\.wav has a sample of 8192"):
        read_training([clip_directory])


def test_codec_that_cannot_seek_is_read(clip_directory):
    write_clip(clip_directory / "hum/phone.wav", subtype="GSM610")
    assert len(read_training([clip_directory]).labels) == 3
