import io
import random

import pytest
from PIL import ExifTags, Image

from core.campaigns.image_files import read_image
from core.common.errors import UserError


def saved(format, size=(60, 50), frames=1, **options):
    noise = [random.Random(n).randbytes(3 * size[0] * size[1]) for n in range(frames)]
    first, *rest = (Image.frombytes("RGB", size, each) for each in noise)
    file = io.BytesIO()
    first.save(file, format, **options | ({"save_all": True, "append_images": rest} if rest else {}))
    return file.getvalue()


@pytest.mark.parametrize(
    ("format", "frames", "extension"),
    [
        ("PNG", 1, "png"),
        ("JPEG", 1, "jpg"),
        ("GIF", 1, "gif"),
        ("GIF", 3, "gif"),
        ("WEBP", 1, "webp"),
        ("WEBP", 3, "webp"),
    ],
)
def test_each_format_is_read_whole_and_refused_when_cut_off(format, frames, extension):
    data = saved(format, frames=frames)
    assert read_image("a", data) == (extension, (60, 50))
    for length in (0, 9, 60, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(UserError, match="damaged"):
            read_image("a", data[:length])


def test_a_photograph_is_measured_as_browsers_turn_it():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert read_image("a", saved("JPEG", exif=exif)).pixels == (50, 60)


def test_a_small_file_of_very_many_pixels_is_refused():
    file = io.BytesIO()
    Image.new("1", (5000, 5000)).save(file, "PNG")
    with pytest.raises(UserError, match="too many pixels"):
        read_image("a", file.getvalue())
