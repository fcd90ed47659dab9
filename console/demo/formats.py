"""The files of the demo's banner and of its HTML5 ad."""

import io
import zipfile
from importlib.resources import files

from PIL import Image, ImageDraw, ImageFont


def banner() -> bytes:
    """At twice 728x90, for dense screens."""
    image = Image.new("RGB", (1456, 180), "#7d2450")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default
    for string in range(6):
        draw.line((0, 30 + 24 * string, 190, 30 + 24 * string), "#f0a9c9", 2 + string)
    draw.text((240, 70), "New strings for your guitar", "white", font(60), "lm")
    draw.text((240, 128), "Example Music", "#f0a9c9", font(36), "lm")
    draw.rounded_rectangle((1130, 62, 1400, 142), 40, "white")
    draw.text((1265, 102), "Shop now", "#7d2450", font(38), "mm")
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def bundle() -> bytes:
    page = files("console.demo").joinpath("static/html5-ad.html").read_bytes()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(
            zipfile.ZipInfo("index.html"), page
        )  # with no date, so its stored name never changes
    return file.getvalue()
