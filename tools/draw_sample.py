"""Draw the sample's stickers: `python tools/draw_sample.py FONT`, where FONT is NotoSansCJK-Bold.ttc.

A sticker is an animal, a mood and a caption. Coordinates run from 0 to 100, with the head's centre at (50, 44).
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from plato2.sample import FOLDER
from plato2.storage.files import atomic

SIZE, SCALE = 240, 7.2  # the saved side in pixels; pixels to a unit while drawing, which is three times finer
SIMPLIFIED_CHINESE = 2  # the face's index in the font collection
INK, WHITE, PINK, RED, GOLD = "#43302b", "#ffffff", "#ffa9b4", "#f0505a", "#ffc933"
BLUE, GREEN, BROWN = "#6ec3f5", "#56b870", "#a9744f"
FUR = {"cat": "#ffc477", "bear": "#d3a079", "rabbit": "#fffaf5", "panda": WHITE, "frog": "#a5db7e", "chick": "#ffe66e"}


class Sticker(NamedTuple):
    file: str  # a GIF moves
    caption: str
    animal: str
    eyes: str
    mouth: str
    props: str
    background: str | None = None  # transparent


STICKERS = [
    Sticker("大笑.gif", "哈哈哈哈", "cat", "squeezed", "laugh", "drops", "#fff3c4"),
    Sticker("庆祝.png", "恭喜你", "panda", "happy", "laugh", "confetti hat", "#ffe0dc"),
    Sticker("大哭.png", "我太难了", "rabbit", "shut", "wail", "tears", "#d9ecff"),
    Sticker("生气.gif", "气死我了", "chick", "angry", "frown", "flames", "#ffe0d0"),
    Sticker("震惊.png", "真的假的", "frog", "wide", "gasp", "exclamation"),
    Sticker("睡觉.png", "晚安好梦", "bear", "shut", "dot", "moon blanket", "#c9cdf5"),
    Sticker("感谢.png", "多谢啦", "rabbit", "happy", "smile", "flower", "#ffe6f0"),
    Sticker("吃饭.png", "开饭啦", "panda", "happy", "drool", "bowl", "#e4f6d8"),
    Sticker("加油.png", "你可以的", "cat", "angry", "laugh", "pompoms", "#dcf5f2"),
    Sticker("同意.png", "收到", "chick", "wink", "smile", "tick"),
    Sticker("疑惑.png", "什么意思", "bear", "sideways", "wobble", "question", "#efe4ff"),
    Sticker("道歉.png", "我错了", "cat", "pleading", "frown", "sweat", "#e8eef5"),
    Sticker("没钱.png", "钱包空空", "frog", "pleading", "wobble", "wallet", "#fdf0d9"),
    Sticker("吃瓜.png", "展开说说", "rabbit", "sideways", "smile", "melon", "#e0f7e4"),
    Sticker("赶路.png", "马上就到", "chick", "squeezed", "gasp", "speed sweat", "#dff2ff"),
    Sticker("laughing.png", "LOL", "frog", "squeezed", "laugh", "drops", "#fff6cf"),
    Sticker("celebrating.gif", "Congrats!", "bear", "happy", "laugh", "confetti hat", "#e3f4ff"),
    Sticker("crying.png", "Why me?", "cat", "shut", "wail", "tears", "#dfe7fb"),
    Sticker("furious.png", "So mad!", "rabbit", "angry", "wail", "flames", "#ffd9d4"),
    Sticker("shocked.png", "No way!", "cat", "wide", "gasp", "exclamation", "#f1e3ff"),
    Sticker("sleepy.png", "Good night", "panda", "shut", "dot", "moon blanket", "#c5d3f2"),
    Sticker("grateful.png", "Thank you!", "chick", "happy", "smile", "flower"),
    Sticker("hungry.png", "Feed me", "bear", "pleading", "drool", "bowl", "#ffeed6"),
    Sticker("cheering.png", "You got this", "rabbit", "wink", "laugh", "pompoms", "#dff7ea"),
    Sticker("agreeing.png", "Sounds good", "panda", "wink", "smile", "tick", "#eaf8d9"),
    Sticker("confused.png", "Wait, what?", "chick", "sideways", "wobble", "question", "#dff3f7"),
    Sticker("sorry.png", "My bad", "bear", "pleading", "frown", "sweat"),
    Sticker("exhausted.png", "Need coffee", "cat", "heavy", "flat", "mug", "#f3e7da"),
    Sticker("nervous.gif", "Don't panic", "rabbit", "wide", "wobble", "sweat drops", "#e6e9f7"),
    Sticker("impatient.png", "Still waiting", "frog", "heavy", "flat", "clock", "#fde9ee"),
    Sticker("hug.png", "", "bear", "happy", "smile", "heart"),
    Sticker("love.gif", "", "cat", "hearts", "laugh", "hearts", "#ffe3ea"),
]


class Pen:
    """Outlined shapes on a square canvas."""

    def __init__(self, background: str | None, font: Path) -> None:
        self.image = Image.new("RGBA", (round(100 * SCALE),) * 2, background or (255, 255, 255, 0))
        self.draw, self.font = ImageDraw.Draw(self.image), font

    def oval(self, x: float, y: float, rx: float, ry: float, fill: str, edge: bool = True) -> None:
        box = [value * SCALE for value in (x - rx, y - ry, x + rx, y + ry)]
        self.draw.ellipse(box, fill, INK if edge else None, round(1.2 * SCALE))

    def line(self, *xy: float, colour: str = INK, width: float = 1.4) -> None:
        self.draw.line([value * SCALE for value in xy], colour, round(width * SCALE))
        for x, y in zip(xy[::2], xy[1::2], strict=True):
            self.oval(x, y, width / 2, width / 2, colour, edge=False)

    def shape(self, *xy: float, fill: str) -> None:
        self.draw.polygon([value * SCALE for value in xy], fill)
        self.line(*xy, *xy[:2], width=1.1)

    def text(self, x: float, y: float, words: str, size: float) -> None:
        font = ImageFont.truetype(self.font, size * SCALE, index=SIMPLIFIED_CHINESE)
        self.draw.text((x * SCALE, y * SCALE), words, INK, font, "mm", stroke_width=10, stroke_fill=WHITE)

    def heart(self, x: float, y: float, r: float) -> None:
        xy = []
        for t in map(math.radians, range(0, 360, 10)):
            rise = 13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)
            xy += [x + r * math.sin(t) ** 3, y - r * rise / 16]
        self.shape(*xy, fill=RED)

    def drop(self, x: float, y: float, r: float, fill: str = BLUE) -> None:
        self.shape(x, y - 2 * r, *arc(x, y, r, r, -30, 210), fill=fill)


def arc(x: float, y: float, rx: float, ry: float, start: int = 0, end: int = 180) -> list[float]:
    """Points on an ellipse, clockwise from three o'clock: by default its lower half, or with `ry` < 0 its upper."""
    angles = map(math.radians, range(start, end + 1, 10))
    return [value for t in angles for value in (x + rx * math.cos(t), y + ry * math.sin(t))]


def draw_animal(pen: Pen, animal: str, y: float) -> None:
    fur = FUR[animal]
    pen.oval(50, 67, 18, 12, fur)
    for side in (-1, 1):
        match animal:
            case "cat":
                pen.shape(50 + side * 25, y - 5, 50 + side * 24, y - 29, 50 + side * 6, y - 19, fill=fur)
                pen.oval(50 + side * 19.5, y - 20, 2.5, 3.5, PINK, edge=False)
            case "rabbit":
                pen.oval(50 + side * 11, y - 25, 6.5, 15, fur)
                pen.oval(50 + side * 11, y - 26, 2.6, 9, PINK, edge=False)
            case "bear" | "panda":
                pen.oval(50 + side * 20, y - 18, 8, 8, fur if animal == "bear" else INK)
                pen.oval(50 + side * 20, y - 18, 3.8, 3.8, PINK if animal == "bear" else INK, edge=False)
            case "frog":
                pen.oval(50 + side * 13, y - 16, 11, 11, fur)
            case "chick":
                pen.oval(50 + side * 2.5, y - 23, 3, 5.5 + side, RED)
    pen.oval(50, y, 28, 22, fur)
    for side in (-1, 1):
        if animal == "frog":
            pen.oval(50 + side * 13, y - 16, 9.8, 9.8, fur, edge=False)
        if animal == "panda":
            pen.oval(50 + side * 12, y - 2, 8, 7.5, "#b5aeb0", edge=False)
        if animal == "cat":
            pen.line(50 + side * 25, y + 3, 50 + side * 32, y + 2, width=0.9)
            pen.line(50 + side * 24, y + 7, 50 + side * 31, y + 8, width=0.9)
            pen.line(50 + side * 2.5, y - 19, 50 + side * 2.5, y - 14, colour="#e08f3c", width=2)
        pen.oval(50 + side * 19, y + 7, 4.4, 2.8, PINK, edge=False)
    if animal == "chick":
        pen.shape(46, y + 2, 50, y - 0.5, 54, y + 2, 50, y + 5, fill="#ff9838")
    elif animal != "frog":
        pen.oval(50, y + 3, 2.2, 1.5, INK)


def draw_eye(pen: Pen, kind: str, side: int, y: float) -> None:
    x = 50 + side * 12
    if kind == "wink":
        kind = "open" if side < 0 else "squeezed"
    match kind:
        case "happy":
            pen.line(*arc(x, y + 1.5, 4.2, -4), width=1.8)
        case "shut":
            pen.line(*arc(x, y - 1, 4.5, 2.8), width=1.8)
        case "squeezed":
            pen.line(x + side * 4, y - 3.5, x - side * 3, y, x + side * 4, y + 3, width=1.8)
        case "hearts":
            pen.heart(x, y - 1, 6)
        case "wide" | "sideways":
            pen.oval(x, y - 1, 6, 6.4, WHITE)
            pen.oval(*((x, y - 1, 1.4, 1.4) if kind == "wide" else (x + 2, y - 2, 2.8, 2.8)), INK)
        case "heavy":
            pen.shape(*arc(x, y - 1, 5.5, 4.5), fill=WHITE)
            pen.shape(*arc(x, y - 1, 2, 2), fill=INK)
            pen.line(*arc(x, y + 2, 5, 3.5, 40, 140), colour="#8f7fa3", width=0.9)
        case _:
            r = 4.8 if kind == "pleading" else 3.4
            pen.oval(x, y, r, r * 1.1, INK)
            pen.oval(x - r / 3, y - r / 3, r / 2.8, r / 2.8, WHITE, edge=False)
    if kind == "angry":
        pen.line(x + side * 5, y - 7.5, x - side * 5, y - 3, width=2.2)
    if kind == "pleading":
        pen.line(x + side * 5, y - 6.5, x - side * 2, y - 9)


def draw_mouth(pen: Pen, kind: str, y: float) -> None:
    match kind:
        case "laugh":
            pen.shape(*arc(50, y - 1, 8, 10), fill="#9c3540")
            pen.oval(50, y + 5.6, 4.2, 2.6, PINK, edge=False)
        case "wail":
            pen.shape(*arc(50, y + 8, 8, -9), fill="#9c3540")
        case "gasp":
            pen.oval(50, y + 4, 4.5, 6, "#9c3540")
        case "dot":
            pen.oval(50, y + 2, 2.2, 2.4, PINK)
        case "frown":
            pen.line(*arc(50, y + 4, 4.5, -3.5))
        case "flat":
            pen.line(45, y + 2, 55, y + 2)
        case "wobble":
            pen.line(*(value for step in range(-14, 15) for value in (50 + step / 2, y + 2 + math.sin(step / 1.5))))
        case "smile" | "drool":
            if kind == "drool":
                pen.drop(55, y + 5.5, 1.8)
            pen.line(*arc(50, y, 5.5, 3.6))


def draw_scenery(pen: Pen, prop: str, y: float, beat: int) -> None:
    """What floats around the head, whose centre is at height `y`. `beat` is the frame's number."""
    match prop:
        case "confetti":
            for n in range(14):
                left, top = 6 + n // 2 * 7 % 11 + n % 2 * 77, 5 + (n * 5 + beat * 3) % 70
                pen.oval(left, top, 1.5 + n % 3 / 2, 1.5 + n % 3 / 2, (RED, GOLD, BLUE, GREEN)[n % 7 % 4], edge=False)
        case "hat":
            pen.shape(41, y - 19, 51, y - 37, 59, y - 19, fill=BLUE)
            pen.oval(51, y - 37, 3, 3, GOLD)
        case "moon":
            pen.shape(*arc(87, 16, 9, 10, 90, 270), *arc(87, 16, 3, -10, 90, 270), fill=GOLD)
            for left, top in (10, 12), (20, 7), (8, 32), (92, 40):
                pen.oval(left, top, 1.3, 1.3, WHITE, edge=False)
        case "sweat":
            pen.drop(72, y - 10 + beat, 3.6)
        case "speed":
            for n in range(4):
                pen.line(4 + n % 2 * 4, 34 + n * 10, 17 + n * n, 34 + n * 10, colour=BLUE, width=2.2)
        case "question" | "exclamation":
            top_part = [*arc(87, 15, 5, 5, 180, 420), 87, 22] if prop == "question" else [87, 10]
            pen.line(*top_part, 87, 24, colour=RED, width=3.4)
            pen.oval(87, 30, 2.1, 2.1, RED, edge=False)
    for side in (-1, 1):
        match prop:
            case "drops":
                pen.drop(50 + side * (34 + beat), y - 2 + beat * 2, 2.6)
            case "tears":
                pen.line(50 + side * 13, y + 3, 50 + side * 15, 75, colour=BLUE, width=5)
                pen.oval(50 + side * 21, 76, 13, 2.6, BLUE, edge=False)
            case "flames":
                pen.drop(50 + side * 38, 42, 7.5 + beat % 2, RED)
                pen.drop(50 + side * 38, 45, 3.6, GOLD)
            case "hearts":
                pen.heart(50 + side * 38, 24 + side * 8 - beat * 2, 6)
                pen.heart(50 + side * 34, 70 + side * 4 - beat * 2, 4)


def draw_held(pen: Pen, prop: str, fur: str) -> None:
    match prop:
        case "blanket":
            pen.shape(*arc(50, 79, 34, -18), fill="#7f8fe0")
        case "flower":
            pen.line(64, 74, 80, 56, colour=GREEN, width=2)
            for t in map(math.radians, range(0, 360, 72)):
                pen.oval(82 + 6 * math.cos(t), 52 + 6 * math.sin(t), 4.8, 4.8, PINK)
            pen.oval(82, 52, 3.6, 3.6, GOLD)
        case "bowl":
            pen.line(56, 65, 80, 54, colour=BROWN)
            pen.line(56, 67, 82, 58, colour=BROWN)
            pen.shape(*arc(50, 67, 12, -6), fill=WHITE)
            pen.shape(*arc(50, 67, 15, 12), fill=RED)
        case "pompoms":
            for x, colour in (16, RED), (84, GOLD):
                for t in map(math.radians, range(0, 360, 20)):
                    pen.line(x, 60, x + 10 * math.cos(t), 60 + 10 * math.sin(t), colour=colour, width=2.4)
        case "tick":
            pen.oval(79, 63, 13, 13, GREEN)
            pen.line(73, 63, 77.5, 68, 85, 58, colour=WHITE, width=3)
        case "wallet":
            pen.shape(37, 66, 40, 60, 60, 60, 63, 66, fill=INK)
            pen.shape(36, 66, 64, 66, 62, 79, 38, 79, fill=BROWN)
            pen.oval(50, 70, 2.2, 2.2, GOLD)
        case "melon":
            pen.shape(*arc(50, 62, 18, 17), fill=GREEN)
            pen.shape(*arc(50, 62, 14.5, 13), fill=RED)
            for x, y in (43, 66), (50, 70), (57, 66):
                pen.oval(x, y, 0.9, 1.3, INK)
        case "mug":
            pen.line(*arc(86, 68, 5, 5, -90, 90), width=2)
            pen.shape(67, 60, 86, 60, 84, 78, 69, 78, fill=WHITE)
            pen.oval(76.5, 60, 10, 3, BROWN)
        case "clock":
            pen.oval(80, 64, 13, 13, GOLD)
            pen.oval(80, 64, 10, 10, WHITE)
            pen.line(80, 57, 80, 64, 85, 66)
        case "heart":
            pen.heart(50, 72, 19)
    for side in (-1, 1):
        pen.oval(50 + side * 17, 69, 4.8, 4.2, fur)


def draw_frame(sticker: Sticker, font: Path, beat: int) -> Image.Image:
    pen, y, props = Pen(sticker.background, font), 44 - 2 * (beat % 2), sticker.props.split()
    draw_animal(pen, sticker.animal, y)
    for side in (-1, 1):
        draw_eye(pen, sticker.eyes, side, y - (14 if sticker.animal == "frog" else 2))
    draw_mouth(pen, sticker.mouth, y + (2 if sticker.animal == "frog" else 8))
    for prop in props:
        draw_scenery(pen, prop, y, beat)
    draw_held(pen, props[-1], FUR[sticker.animal])
    words = sticker.caption.replace(" ", "  ")  # this font's space is so narrow that OCR joins the words
    pen.text(50, 88, words, 13.5 if words.isascii() else 16)
    return pen.image.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def save(sticker: Sticker, font: Path) -> None:
    with atomic(FOLDER / "meme_set" / sticker.file) as scratch:
        if sticker.file.endswith(".gif"):
            first, *rest = (draw_frame(sticker, font, beat).quantize(64) for beat in range(4))
            first.save(scratch, save_all=True, append_images=rest, duration=180, loop=0)
        else:
            draw_frame(sticker, font, 0).quantize(128).save(scratch, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("font", type=Path)
    font = parser.parse_args().font
    for sticker in STICKERS:
        save(sticker, font)
