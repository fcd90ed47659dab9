"""Typed records to bytes and back, arrays included. Never pickle: stored data must not be able to run."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from scipy import sparse

T = TypeVar("T")


def _flatten(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, sparse.csr_array):
        return value.shape, value.data, value.indices, value.indptr
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"{type(value)} can't be stored")


def _array(dtype: str, shape: list[int], data: bytes) -> Any:
    return np.frombuffer(data, dtype=dtype).reshape(shape)


def _inflate(kind: type, value: Any) -> object:
    if kind is sparse.csr_array:
        shape, *parts = value
        data, indices, pointers = (_array(*part).copy() for part in parts)  # scipy sorts them in place
        return sparse.csr_array((data, indices, pointers), shape=tuple(shape))
    return _array(*value)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_inflate)


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_flatten)


def unpack(data: bytes, kind: type[T]) -> T:
    """Dense arrays come back read-only."""
    record: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return record
