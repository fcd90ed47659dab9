"""Reading an uploaded image far enough to know its size, and that it is whole."""

import io
from typing import NamedTuple

from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from core.campaigns.sizes import Size
from core.common.errors import UserError

MAX_BYTES = 2_000_000
MAX_PIXELS = 16_000_000  # of one frame
MAX_PIXELS_IN_ALL = 200_000_000  # of an animation

_FORMATS = {"PNG": "png", "JPEG": "jpg", "GIF": "gif", "WEBP": "webp"}  # SVG can carry scripts
_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF orientations, which browsers follow


class ImageFile(NamedTuple):
    extension: str
    pixels: Size


def is_image(name: str, data: bytes) -> bool:
    """Whether its name or its first bytes say so."""
    is_named = name.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp"))
    return is_named or data.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8")) or data[8:12] == b"WEBP"


def read_image(name: str, data: bytes) -> ImageFile:
    if len(data) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB. Make it smaller.")
    too_large = UserError(
        f"{name} has too many pixels. Keep to {MAX_PIXELS // 10**6} million, and to short animations."
    )
    try:
        with Image.open(io.BytesIO(data), formats=list(_FORMATS)) as image:
            (width, height), decoded = image.size, 0
            for frame in ImageSequence.Iterator(image):
                decoded += (area := frame.width * frame.height)
                if area > MAX_PIXELS or decoded > MAX_PIXELS_IN_ALL:
                    raise too_large
                frame.load()
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
            extension = _FORMATS.get(image.format or "", "jpg")  # a camera's JPEG may call itself MPO
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UserError(
            f"{name} is not a PNG, JPEG, GIF or WebP image, or is damaged. Save it as one of those."
        ) from None
    except UserError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UserError(f"{name} is damaged or cut off ({error}). Save or copy it again.") from None
    return ImageFile(extension, Size(height, width) if is_turned else Size(width, height))
