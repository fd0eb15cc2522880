"""Draw the sample pictures, each with the mask of its subject."""

import colorsys
import math
import random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

OVERSAMPLING = 3  # Drawn large and then reduced, for smooth edges.
DARK, GLASS, WHITE = (44, 42, 50), (196, 228, 244), (250, 248, 240)


class Canvas:
    """A picture and its mask. Positions are relative to an anchor, in units of a chosen length."""

    def __init__(self, size: tuple[int, int], chance: random.Random) -> None:
        self.size = size
        self.chance = chance
        self.width, self.height = (side * OVERSAMPLING for side in size)
        self.picture = Image.new("RGB", (self.width, self.height))
        self.mask = Image.new("L", self.picture.size)
        self.place(0, 0, 1)

    def place(self, x: float, y: float, unit: float, mask_id: int = 0) -> None:
        self.anchor = x * self.width, y * self.height
        self.unit = unit * min(self.width, self.height)
        self.facing = self.chance.choice((-1, 1))
        self.mask_id = mask_id

    def polygon(self, colour: tuple[int, ...], *corners: tuple[float, float]) -> None:
        left, top = self.anchor
        points = [(left + x * self.unit * self.facing, top - y * self.unit) for x, y in corners]
        ImageDraw.Draw(self.picture).polygon(points, colour)
        ImageDraw.Draw(self.mask).polygon(points, self.mask_id)

    def box(self, colour: tuple[int, ...], x: float, y: float, wide: float, high: float) -> None:
        self.polygon(colour, (x, y), (x + wide, y), (x + wide, y + high), (x, y + high))

    def disc(self, colour: tuple[int, ...], x: float, y: float, radius: float) -> None:
        angles = (step * math.tau / 40 for step in range(40))
        self.polygon(
            colour, *((x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles)
        )

    def colour(self, hues: tuple[float, float], saturation: float, value: float) -> tuple[int, ...]:
        vary = self.chance.uniform
        parts = vary(*hues) % 1, saturation * vary(0.8, 1.1), value * vary(0.85, 1)
        return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(*parts))

    def ridge(self, colour: tuple[int, ...], level: float, swell: float) -> None:
        """Fill everything below a rolling line."""
        pace, phase = self.chance.uniform(3, 9), self.chance.uniform(0, math.tau)
        line = [
            (x * self.width, (level + swell * math.sin(pace * x + phase)) * self.height)
            for x in np.linspace(0, 1, 60)
        ]
        ImageDraw.Draw(self.picture).polygon(
            [*line, (self.width, self.height), (0, self.height)], colour
        )


def sky(canvas: Canvas) -> None:
    vary = canvas.chance.uniform
    top = canvas.colour((0.54, 0.66), 0.6, 0.95)
    low = canvas.colour(canvas.chance.choice([(0.5, 0.58), (0.02, 0.13)]), 0.3, 1)
    shades = np.linspace(top, low, 64).astype(np.uint8)[:, None]
    canvas.picture.paste(Image.fromarray(shades).resize(canvas.picture.size))
    canvas.place(vary(0.1, 0.9), vary(0.1, 0.3), vary(0.06, 0.1))
    canvas.disc((255, 232, 130), 0, 0, 1)
    for _ in range(canvas.chance.randint(1, 3)):
        canvas.place(vary(0, 1), vary(0.08, 0.35), vary(0.04, 0.08))
        for x, radius in ((-1.2, 0.7), (-0.3, 1), (0.8, 0.8), (1.6, 0.5)):
            canvas.disc(WHITE, x, radius - 1, radius)


def house(canvas: Canvas) -> None:
    half, high = canvas.chance.uniform(0.38, 0.55), canvas.chance.uniform(0.45, 0.6)
    roof = canvas.colour((-0.05, 0.08), 0.7, 0.55)
    canvas.box(DARK, half - 0.25, high, 0.1, 0.36)
    canvas.box(canvas.colour((-0.1, 0.17), 0.4, 1), -half, 0, 2 * half, high)
    canvas.polygon(roof, (-half - 0.08, high), (half + 0.08, high), (0, high + 0.42))
    canvas.box(roof, -half + 0.1, 0, 0.18, 0.33)
    canvas.box(DARK, half - 0.37, 0.16, 0.27, 0.23)
    for x in (half - 0.355, half - 0.225):
        canvas.box(GLASS, x, 0.175, 0.11, 0.2)


def tree(canvas: Canvas) -> None:
    vary = canvas.chance.uniform
    canvas.polygon((104, 68, 40), (-0.08, 0), (0.08, 0), (0.04, 0.6), (-0.04, 0.6))
    if canvas.chance.random() < 0.4:
        for level in range(4):
            half, base = 0.42 - 0.08 * level, 0.2 + 0.2 * level
            needles = canvas.colour((0.36, 0.42), 0.8, 0.4)
            canvas.polygon(needles, (-half, base), (half, base), (0, base + 0.36))
        return
    hues = canvas.chance.choice([(0.28, 0.36), (0.28, 0.36), (0.03, 0.11)])
    for _ in range(22):
        leaves = canvas.colour(hues, 0.85, 0.55 if hues[0] > 0.2 else 0.85)
        canvas.disc(leaves, vary(-0.28, 0.28), vary(0.5, 0.92), vary(0.12, 0.2))


def boat(canvas: Canvas) -> None:
    canvas.box(DARK, -0.012, 0.15, 0.024, 0.9)
    canvas.polygon(WHITE, (-0.04, 0.24), (-0.5, 0.24), (-0.04, 1))
    canvas.polygon(canvas.colour((-0.1, 0.16), 0.8, 1), (0.04, 0.24), (0.42, 0.24), (0.04, 0.88))
    hull = canvas.colour((-0.05, 0.1), 0.8, 0.6)
    canvas.polygon(hull, (-0.56, 0.18), (0.62, 0.18), (0.4, 0), (-0.44, 0))


def car(canvas: Canvas) -> None:
    paint = canvas.colour((0.55, 1.15), 0.85, 0.95)
    canvas.polygon(paint, (-0.7, 0.12), (0.7, 0.12), (0.68, 0.32), (0.38, 0.38), (-0.68, 0.38))
    canvas.polygon(paint, (-0.52, 0.37), (0.38, 0.37), (0.18, 0.62), (-0.38, 0.62))
    canvas.polygon(GLASS, (-0.43, 0.39), (-0.12, 0.39), (-0.12, 0.57), (-0.34, 0.57))
    canvas.polygon(GLASS, (-0.07, 0.39), (0.29, 0.39), (0.15, 0.57), (-0.07, 0.57))
    canvas.disc((255, 236, 150), 0.63, 0.27, 0.04)
    for x in (-0.42, 0.42):
        canvas.disc(DARK, x, 0.13, 0.14)
        canvas.disc(WHITE, x, 0.13, 0.06)


SUBJECTS = {"boat": boat, "car": car, "house": house, "tree": tree}


def scene(label: str, size: tuple[int, int], seed: int) -> tuple[Image.Image, Image.Image]:
    """A picture, and a mask in which the subject has the number of its class, from 1."""
    canvas = Canvas(size, random.Random(seed))
    vary = canvas.chance.uniform
    sky(canvas)
    horizon = vary(0.45, 0.65)
    canvas.ridge(canvas.colour((0.4, 0.7), 0.3, 0.65), horizon - 0.05, vary(0.03, 0.1))
    if label == "boat":
        for step in range(5):
            canvas.ridge(canvas.colour((0.53, 0.6), 0.75, 0.8), horizon + 0.08 * step, 0.008)
    else:
        for step in range(2):
            canvas.ridge(canvas.colour((0.17, 0.3), 0.55, 0.8), horizon + 0.12 * step, 0.03)
    ground = vary(0.78, 0.92)
    if label == "car":
        canvas.ridge((112, 114, 122), ground - 0.1, 0.004)
    canvas.place(vary(0.33, 0.67), ground, vary(0.45, 0.68), list(SUBJECTS).index(label) + 1)
    SUBJECTS[label](canvas)
    grain = np.random.default_rng(seed).normal(0, 2, (size[1], size[0], 1))
    pixels = np.asarray(canvas.picture.reduce(OVERSAMPLING)) + grain
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return picture, canvas.mask.resize(size, Image.Resampling.NEAREST)


def tissue(size: tuple[int, int], seed: int) -> tuple[Image.Image, Image.Image]:
    """A stained section on white glass, and a mask in which the tissue is 5."""
    chance = random.Random(seed)
    outline = Image.new("L", size)
    bend, phase, tilt = chance.uniform(3, 7), chance.uniform(0, math.tau), chance.uniform(-0.4, 0.4)
    for along in np.linspace(0.14, 0.86, 40):
        x = along * size[0]
        y = (0.5 + 0.16 * math.sin(bend * along + phase) + tilt * (along - 0.5)) * size[1]
        ImageDraw.Draw(outline).circle((x, y), chance.uniform(0.07, 0.16) * size[1], 255)
    mask = outline.filter(ImageFilter.BoxBlur(20)).point(lambda level: 255 * (level > 127))
    stain = Image.new("RGB", size, (230, 150, 192))
    draw = ImageDraw.Draw(stain)
    for _ in range(170):
        centre = chance.uniform(0, size[0]), chance.uniform(0, size[1])
        draw.circle(centre, chance.uniform(18, 48), (248, 228, 240), (148, 78, 162), 11)
    for _ in range(5000):
        centre = chance.uniform(0, size[0]), chance.uniform(0, size[1])
        draw.circle(centre, chance.uniform(2, 5), (96, 52, 140))
    slide = Image.composite(stain, Image.new("RGB", size, (246, 245, 247)), mask)
    return slide, mask.point(lambda level: 5 * (level > 0))
