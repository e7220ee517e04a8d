import numpy as np
import pytest
from PIL import Image

from geotiny import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data import read_for_model, read_training

PIXELS = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


def save_classes(directory, images):
    """Save each image in two classes. `images` maps a file name to an image."""
    for label in "cat", "dog":
        (directory / label).mkdir(parents=True)
        for name, image in images.items():
            image.save(directory / label / name, exif=image.getexif())
    return [directory]


def test_every_encoding_gives_the_same_upright_grey_pixels(tmp_path):
    grey = Image.fromarray(PIXELS)
    rotated = grey.transpose(Image.Transpose.ROTATE_90)
    rotated.getexif()[0x0112] = 6  # the orientation tag: turn it clockwise
    transparent = Image.fromarray(np.dstack([0 * PIXELS, 255 - PIXELS]))
    images = {"a.png": grey, "b.BMP": grey.convert("RGB"), "c.png": grey.convert("P")}
    images |= {"d.png": rotated, "e.png": transparent, "f.jpg": grey.resize((600, 400), 0)}
    dataset = read_training(save_classes(tmp_path, images))
    assert dataset.image_shape == (4, 6) and dataset.recordings is None
    assert dataset.labels.tolist() == ["cat"] * 6 + ["dog"] * 6
    np.testing.assert_allclose(dataset.features, np.tile(PIXELS.ravel(), (12, 1)), atol=2)
    assert {"Resized", "Converted"} <= {note.split()[0] for note in dataset.notes}


def test_large_images_are_reduced_and_16_bit_values_are_kept(tmp_path):
    paths = save_classes(tmp_path, {"a.png": Image.fromarray(np.full((120, 160), 30_000, "u2"))})
    assert read_training(paths).image_shape == (36, 48)
    assert read_training(paths, image="8x9").features.tolist() == [[30_000] * 72] * 2
    Image.fromarray(PIXELS).save(tmp_path / "cat/b.png")
    with pytest.raises(GeotinyError, match=r"a\.png has 16 bits a pixel, and .*b\.png has 8"):
        read_training(paths)


@pytest.mark.parametrize("byte_count", [0, 20, 60])
def test_truncated_file_is_named(tmp_path, byte_count):
    paths = save_classes(tmp_path, {"a.png": Image.effect_noise((30, 30), 50)})
    (tmp_path / "dog/bad.png").write_bytes((tmp_path / "dog/a.png").read_bytes()[:byte_count])
    with pytest.raises(GeotinyError, match=r"bad\.png cannot be read"):
        read_training(paths)


def test_plots_beside_a_table_are_reported_and_left_out(tmp_path):
    (tmp_path / "data.csv").write_text("x,label\n1.5,a\n2.5,b\n0.5,a\n")
    for name in "abc":
        Image.fromarray(PIXELS).save(tmp_path / f"{name}.png")
    dataset = read_training([tmp_path])
    assert dataset.image_shape is None and "3 image(s)" in " ".join(dataset.notes)
    with pytest.raises(GeotinyError, match="not trained on images"):
        read_for_model([tmp_path / "a.png"], [Column("x")], [], [], need_labels=False)


@pytest.mark.parametrize("is_label_first", [False, True])
def test_headerless_rows_keep_constant_pixels_and_find_the_label(tmp_path, is_label_first):
    pixels, labels = np.random.default_rng(0).integers(0, 256, (30, 6)), np.arange(30) % 3
    pixels[:, [0, 5]], pixels[:, 2] = (
        0,
        np.arange(30),
    )  # black corners, and what resembles a counter
    columns = [labels, pixels] if is_label_first else [pixels, labels]
    np.savetxt(tmp_path / "rows.csv", np.column_stack(columns), "%d", ",")
    dataset = read_training([tmp_path / "rows.csv"], image="2x3")
    np.testing.assert_array_equal(dataset.features, pixels)
    np.testing.assert_array_equal(dataset.labels, labels)


def test_clock_is_not_a_pixel_and_a_wrong_length_gives_both_counts(tmp_path):
    rows = np.random.default_rng(0).normal(20, 1, (30, 4))
    lines = [f"{i / 10},{','.join(map(str, row))},{'ab'[i // 15]}" for i, row in enumerate(rows)]
    (tmp_path / "rows.csv").write_text("\n".join(["time,a,b,c,d,label", *lines]))
    assert read_training([tmp_path / "rows.csv"], image="2x2").features.shape == (30, 4)
    with pytest.raises(GeotinyError, match="has 5 values, but `image=3x3` needs 9"):
        read_training([tmp_path / "rows.csv"], image="3x3")


def test_one_directory_takes_classes_from_names_or_is_rejected(tmp_path):
    for name in "0", "1":
        Image.fromarray(PIXELS).save(tmp_path / f"{name}.png")
    with pytest.raises(GeotinyError, match="only one class"):
        read_training([tmp_path])
    assert read_training([tmp_path], task="anomaly").labels is None
    for name, label in ("0", "cat"), ("1", "dog"):
        (tmp_path / f"{name}.png").rename(tmp_path / f"{label}.7.png")
    assert read_training([tmp_path]).labels.tolist() == ["cat", "dog"]
