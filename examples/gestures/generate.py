"""Write generated accelerometer data for the gesture tutorial. No sensor recorded any of it.

captures/   20 of each gesture, cut as capture.cpp would cut them
later.csv   one continuous stream: a jab, a shake and a circle, then a knock that is none of them
"""

from pathlib import Path

import numpy as np

LENGTH = 64
THRESHOLD = 2.2  # g, summed over the axes
GRAVITY = np.array([0, 0, 1.0])
rng = np.random.default_rng(0)


def motion(name: str) -> np.ndarray:
    """Rest, one gesture at its own pace and strength, and rest again."""
    t = (np.arange(-30, 110) / rng.uniform(36, 44)).clip(0, 1)
    turn, swell = 2 * np.pi * t, np.sin(np.pi * t) ** 0.5
    axes = {
        "jab": (2.5 * np.sin(turn), 0.3 * np.sin(2 * turn), 0 * t),
        "shake": (0 * t, 2 * swell * np.sin(3 * turn), 0 * t),
        "circle": (1.6 * swell * np.sin(turn), 1.6 * swell * np.cos(turn), 0 * t),
        "knock": (0 * t, 0 * t, 3 * np.exp(-4 * t) * np.sin(5 * turn)),
    }
    tilt = np.eye(3) + rng.normal(0, 0.07, (3, 3))
    moved = np.column_stack(axes[name]) * rng.uniform(0.85, 1.2) + GRAVITY
    return moved @ tilt + rng.normal(0, 0.03, moved.shape)


def capture(samples: np.ndarray) -> np.ndarray:
    return samples[np.argmax(np.abs(samples).sum(axis=1) >= THRESHOLD) :][:LENGTH]


def write(path: str, blocks: list[np.ndarray]) -> None:
    texts = ("".join(f"{x:.3f},{y:.3f},{z:.3f}\n" for x, y, z in block) for block in blocks)
    Path(path).write_text("aX,aY,aZ\n" + "\n".join(texts))


Path("captures").mkdir(exist_ok=True)
for name in ("jab", "shake", "circle"):
    write(f"captures/{name}.csv", [capture(motion(name)) for _ in range(20)])
write("later.csv", [np.vstack([motion(name) for name in ("jab", "shake", "circle", "knock")])])
