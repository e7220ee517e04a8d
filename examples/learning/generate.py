"""Write generated accelerometer gestures for the learning tutorial. No sensor recorded any of them.

captures/   20 of each of three gestures, to train on
knocks.csv  5 of a fourth gesture, to teach
later.csv   one continuous stream: a jab, a knock, a circle and a knock
"""

from pathlib import Path

import numpy as np

LENGTH = 32
THRESHOLD = 2.2  # g, summed over the axes
rng = np.random.default_rng(0)


def generate_motion(name: str) -> np.ndarray:
    """Rest, one gesture at its own pace and strength, and rest again."""
    t = (np.arange(-2, 42) / rng.uniform(20, 24)).clip(0, 1)
    turn, swell = 2 * np.pi * t, np.sin(np.pi * t) ** 0.5
    axes = {
        "jab": (2.5 * np.sin(turn), 0.3 * np.sin(2 * turn), 0 * t),
        "shake": (0 * t, 2 * swell * np.sin(3 * turn), 0 * t),
        "circle": (1.6 * swell * np.sin(turn), 1.6 * swell * np.cos(turn), 0 * t),
        "knock": (0 * t, 0 * t, 3 * np.exp(-2 * t) * np.sin(3 * turn)),
    }
    samples = np.column_stack(axes[name]) * rng.uniform(0.85, 1.2) + [0, 0, 1]
    return samples @ (np.eye(3) + rng.normal(0, 0.07, (3, 3))) + rng.normal(0, 0.03, samples.shape)


def capture_gesture(name: str) -> np.ndarray:
    samples = generate_motion(name)
    return samples[np.argmax(np.abs(samples).sum(axis=1) >= THRESHOLD) :][:LENGTH]


def write_blocks(path: str, blocks: list[np.ndarray]) -> None:
    texts = ("".join(f"{x:.2f},{y:.2f},{z:.2f}\n" for x, y, z in block) for block in blocks)
    Path(path).write_text("aX,aY,aZ\n" + "\n".join(texts))


Path("captures").mkdir(exist_ok=True)
for name in ("jab", "shake", "circle"):
    write_blocks(f"captures/{name}.csv", [capture_gesture(name) for _ in range(20)])
write_blocks("knocks.csv", [np.vstack([generate_motion("knock") for _ in range(5)])])
write_blocks("later.csv", [np.vstack([*map(generate_motion, ("jab", "knock", "circle", "knock"))])])
