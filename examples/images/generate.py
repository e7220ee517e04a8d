"""Write PNG files of three signs, as a small camera might see them. They are generated."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE, CANVAS_SIDE = 24, 96
OUTLINES = {
    "cross": [[(-1, 0), (1, 0)], [(0, -1), (0, 1)]],
    "square": [[(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8), (-0.8, -0.8)]],
    "triangle": [[(0, -1), (1, 0.8), (-1, 0.8), (0, -1)]],
}
rng = np.random.default_rng(0)


def draw_sign(outline):
    """A dark sign of any size, position and slight tilt, under uneven light, with noise."""
    canvas = Image.new("L", (CANVAS_SIDE, CANVAS_SIDE))
    radius, centre = rng.uniform(20, 34), CANVAS_SIDE / 2 + rng.uniform(-9, 9, 2)
    for line in outline:
        points = (centre + radius * np.array(line)).ravel().tolist()
        ImageDraw.Draw(canvas).line(points, 255, int(rng.integers(5, 10)))
    ink = np.asarray(canvas.rotate(rng.uniform(-15, 15)).reduce(CANVAS_SIDE // SIDE)) / 255
    light = rng.uniform(90, 200) + np.tensordot(
        rng.normal(0, 1.2, 2), np.indices(ink.shape) - 12, 1
    )
    pixels = light * (1 - rng.uniform(0.4, 0.8) * ink) + rng.normal(0, 5, ink.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


for directory, count in ("signs", 40), ("later", 40):
    for name, outline in OUTLINES.items():
        Path(directory, name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            draw_sign(outline).save(f"{directory}/{name}/{index}.png")
