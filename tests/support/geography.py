"""The smallest MaxMind file: one record for the lower half of IPv4, and one for the upper."""


def _encoded(value):
    match value:
        case str():
            return bytes([2 << 5 | len(value)]) + value.encode()
        case dict():
            return bytes([7 << 5 | len(value)]) + b"".join(
                _encoded(k) + _encoded(v) for k, v in value.items()
            )
        case list():
            return bytes([len(value), 4]) + b"".join(map(_encoded, value))
        case (bits, number):
            return {16: bytes([5 << 5 | 1]), 32: bytes([6 << 5 | 1]), 64: bytes([1, 2])}[bits] + bytes(
                [number]
            )


def maxmind_file(kind, lower, upper):
    first, second = _encoded(lower), _encoded(upper)
    tree = b"".join((1 + 16 + offset).to_bytes(3) for offset in (0, len(first)))
    about = {
        "binary_format_major_version": (16, 2),
        "binary_format_minor_version": (16, 0),
        "build_epoch": (64, 1),
        "database_type": kind,
        "description": {"en": "For tests"},
        "ip_version": (16, 4),
        "languages": ["en"],
        "node_count": (32, 1),
        "record_size": (16, 24),
    }
    return tree + bytes(16) + first + second + b"\xab\xcd\xefMaxMind.com" + _encoded(about)


def countries(lower, upper):
    return maxmind_file("GeoLite2-Country", *({"country": {"iso_code": code}} for code in (lower, upper)))
