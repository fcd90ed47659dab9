"""Typed records to bytes and back, arrays included. Never pickle: stored data must not be able to run."""

import math
import struct
from collections.abc import Callable
from functools import cache, partial
from mmap import mmap
from typing import Any, TypeVar

import msgspec
import numpy as np
from scipy import sparse

T = TypeVar("T")

Contents = bytes | mmap

# A file with arrays has this header, then the arrays, then the record, which refers to them by their offsets.
_MARK = b"\xc1arrays\0"  # no MessagePack begins so
_HEADER = struct.Struct("<8sQ48x")  # the mark, and the record's offset
_ALIGNMENT = 64


def _flatten(place: Callable[[bytes], bytes | int], value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, place(value.tobytes())
    if isinstance(value, sparse.csr_array):
        return value.shape, value.data, value.indices, value.indptr
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"{type(value)} can't be stored")


def _array(file: Contents, dtype: str, shape: list[int], data: bytes | int) -> Any:
    source, offset = (file, data) if isinstance(data, int) else (data, 0)
    return np.frombuffer(source, dtype, math.prod(shape), offset).reshape(shape)


def _inflate(file: Contents, kind: type, value: Any) -> object:
    if kind is sparse.csr_array:
        shape, *parts = value
        # scipy sorts them in place.
        data, indices, pointers = (np.require(_array(file, *part), requirements="W") for part in parts)
        return sparse.csr_array((data, indices, pointers), shape=tuple(shape))
    array = _array(file, *value)
    array.flags.writeable = False
    return array


_inline = partial(_flatten, bytes)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=partial(_inflate, b""))


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_inline)


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    """Dense arrays come back read-only."""
    record: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return record


def pack_file(record: object) -> bytes:
    """As `pack`, but laid out so that the arrays can be used where they lie."""
    arrays = bytearray()

    def place(data: bytes) -> bytes | int:
        if not data:
            return data
        offset = _HEADER.size + len(arrays)
        arrays.extend(data)
        arrays.extend(bytes(-len(data) % _ALIGNMENT))
        return offset

    rest = msgspec.msgpack.encode(record, enc_hook=partial(_flatten, place))
    return b"".join((_HEADER.pack(_MARK, _HEADER.size + len(arrays)), arrays, rest)) if arrays else rest


def has_arrays(file: Contents) -> bool:
    return file[: len(_MARK)] == _MARK


def unpack_file(file: Contents, kind: type[T]) -> T:
    """The arrays are views of the file, which processes can share. It reads what `pack` made too."""
    if not has_arrays(file):
        return unpack(memoryview(file), kind)
    rest = memoryview(file)[_HEADER.unpack_from(file)[1] :]
    return msgspec.msgpack.decode(rest, type=kind, dec_hook=partial(_inflate, file))
