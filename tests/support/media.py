"""Zips, videos and audio files, made to order. The videos are sound containers with no real picture."""

import io
import struct
import wave
import zipfile

BANNER = """<!doctype html><html><head><meta name="ad.size" content="width=300,height=250">
<script>var clickTag = "https://shop.example/";</script></head>
<body><a href="javascript:window.open(window.clickTag)">Strings</a></body></html>"""


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def mp4(seconds=15, handler=b"vide", codec=b"avc1", content=bytes(100)):
    track = box(
        b"trak",
        box(b"tkhd", bytes(76), struct.pack(">II", 640 << 16, 360 << 16)),
        box(
            b"mdia",
            box(b"hdlr", bytes(8), handler, bytes(13)),
            box(b"minf", box(b"stbl", box(b"stsd", struct.pack(">II", 0, 1), box(codec, bytes(78))))),
        ),
    )
    header = box(b"mvhd", bytes(12), struct.pack(">II", 1000, round(seconds * 1000)), bytes(80))
    return box(b"ftyp", b"isom", bytes(4), b"isomavc1") + box(b"moov", header, track) + box(b"mdat", content)


def webm(seconds=15):
    def element(id, *parts):
        return bytes.fromhex(id) + (0x4000 | sum(map(len, parts))).to_bytes(2) + b"".join(parts)

    picture = element("e0", element("b0", (640).to_bytes(2)), element("ba", (360).to_bytes(2)))
    return element("1a45dfa3", element("4282", b"webm")) + element(
        "18538067",
        element("1549a966", element("4489", struct.pack(">d", seconds * 1000))),
        element("1654ae6b", element("ae", picture)),
        element("1f43b675", bytes(100)),
    )


def wav(seconds=2):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 8000 * seconds)
    return file.getvalue()


def mp3(seconds=3):
    """Silent frames of 24 ms."""
    frames, head = round(seconds / 0.024), b"\xff\xfb\x94\x00"
    first = head + bytes(32) + b"Info" + struct.pack(">III", 3, frames, 384 * (frames + 1))
    return first.ljust(384, b"\0") + (head + bytes(380)) * frames
