"""Write a pump's accelerometer logs. The readings are generated, not measured."""

import numpy as np
from scipy.spatial.transform import Rotation

SAMPLE_RATE_HZ = 400
rng = np.random.default_rng(0)


def generate_samples(seconds, speed_hz, imbalance=1.0, whine=0.0, tilt_degrees=0.0):
    """Gravity, the shaft's vibration, a worn bearing's whine at 150 Hz and noise, in g."""
    time = np.arange(seconds * SAMPLE_RATE_HZ)[:, None] / SAMPLE_RATE_HZ
    shaft = np.sin(2 * np.pi * speed_hz * time + [0, 1.5, 0.7]) * [1, 0.6, 0.15]
    samples = imbalance * speed_hz / 300 * shaft + whine * np.sin(2 * np.pi * 150 * time)
    samples += rng.normal([0, 0, 1], 0.01, samples.shape)
    return Rotation.from_euler("xz", [tilt_degrees] * 2, degrees=True).apply(samples)


def write_log(path, parts):
    """`parts` are pairs of a label, or None, and samples."""
    with open(path, "w") as log:  # noqa: PTH123
        log.write("ax,ay,az" + ",label" * bool(parts[0][0]) + "\n")
        for label, samples in parts:
            suffix = f",{label}" if label else ""
            log.writelines(f"{x:.4f},{y:.4f},{z:.4f}{suffix}\n" for x, y, z in samples)


write_log("healthy.csv", [(None, generate_samples(60, speed)) for speed in (25, 40)])
write_log(
    "later.csv",
    [
        ("normal", generate_samples(20, 40, tilt_degrees=5)),  # the sensor was remounted
        ("imbalance", generate_samples(10, 25, imbalance=1.3)),
        ("bearing", generate_samples(10, 40, whine=0.03)),
    ],
)
