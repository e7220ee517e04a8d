"""Small generated data sets."""

import numpy as np


def make_blobs(row_count=150, feature_count=5, class_count=3, seed=0, separation=2.5):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % class_count
    centres = np.random.default_rng(99).normal(size=(class_count, feature_count)) * separation
    return (centres[y] + rng.normal(size=(row_count, feature_count))).astype(np.float32), y


def make_rings(row_count=400, feature_count=4, class_count=3, seed=0):
    """Concentric classes in the first two columns, which are not linearly separable."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(row_count, feature_count)), np.arange(row_count) % class_count
    radius = 1 + 2 * y + rng.normal(0, 0.2, row_count)
    X[:, :2] *= (radius / np.linalg.norm(X[:, :2], axis=1))[:, None]
    return X.astype(np.float32), y


def make_multilabel_data(row_count=240, seed=0):
    """Three labels, each a half-space."""
    X = np.random.default_rng(seed).normal(size=(row_count, 4)).astype(np.float32)
    return X, np.column_stack([X[:, 0] > 0, X[:, 1] + X[:, 2] > 0.5, X[:, 3] < 0]).astype(int)


def make_periodic_recordings(
    recording_count=18, length=160, axis_count=3, periods=(4, 11, 30), seed=0
):
    """Return X, y and each row's recording. The classes differ only in the first axis's period."""
    rng = np.random.default_rng(seed)
    recordings = np.repeat(np.arange(recording_count), length)
    y = recordings % len(periods)
    X = rng.normal(0, 0.25, (len(y), axis_count))
    X += rng.normal(0, 1, (recording_count, axis_count))[recordings]
    X[:, 0] += np.sin(2 * np.pi * np.arange(len(y)) / np.array(periods)[y])
    return X.astype(np.float32), y, recordings


def make_gesture_recordings(recording_count=24, length=40, seed=0):
    """Return X, y and each row's recording, for three-axis captures that start in motion and end
    at rest. The two classes differ only in the order of the second axis's half-cycles."""
    rng = np.random.default_rng(seed)
    recordings = np.repeat(np.arange(recording_count), length)
    y = recordings * 2 // recording_count
    t = np.tile(np.arange(length) / length * 1.6, recording_count)
    X = rng.normal([0, 0, 1], 0.02, (len(y), 3))
    X[:, 0] += rng.uniform(2, 3, recording_count)[recordings] * (1 - t).clip(0) * np.cos(9 * t)
    X[:, 1] += np.sin(2 * np.pi * t.clip(0, 1)) * (2 * y - 1)
    return X.astype(np.float32), y, recordings
