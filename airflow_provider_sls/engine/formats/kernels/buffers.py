"""Memory that Arrow owns and kernels fill."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.memory import BLOCK
from airflow_provider_sls.errors import CorruptPageError

MAX_BYTES = 2**31 - 4 * BLOCK


def allocate(count: int, dtype: type) -> tuple[pa.Buffer, np.ndarray]:
    """Return a buffer from Arrow's pool, and an array over it."""
    buffer = pa.allocate_buffer(count * np.dtype(dtype).itemsize)
    return buffer, np.frombuffer(buffer, dtype)


def scratch(count: int) -> np.ndarray:
    """Allocate integers from Arrow's pool, which spares the page faults that NumPy's fresh memory would cost."""
    return allocate(count, np.int32)[1]


def contents(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes behind a binary or string array, and its offsets into them."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = texts.buffers()
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)


def pooled(values: np.ndarray, dtype: type) -> pa.Buffer:
    """Copy numbers into Arrow's pool."""
    buffer, view = allocate(len(values), dtype)
    view[:] = values
    return buffer


def bitmap(valid: np.ndarray) -> pa.Buffer:
    """Turn booleans into a validity bitmap."""
    return pooled(np.packbits(valid, bitorder="little"), np.uint8)


class Strings(NamedTuple):
    """The buffers of a string array. The data has a BLOCK to spare at its end, for kernels to spill into."""

    offsets_buffer: pa.Buffer
    offsets: np.ndarray
    data_buffer: pa.Buffer
    data: np.ndarray

    @classmethod
    def allocate(cls, count: int, length: int) -> Self:
        """Make room for ``count`` strings of ``length`` bytes in all."""
        if length > MAX_BYTES:
            raise CorruptPageError(f"One log takes {length:,} bytes, far more than a log service stores.")
        return cls(*allocate(count + 1, np.int32), *allocate(length + BLOCK, np.uint8))

    def array(self, kind: pa.DataType, validity: pa.Buffer | None = None) -> pa.Array:
        """Return the strings as text or as binary."""
        return pa.Array.from_buffers(kind, len(self.offsets) - 1, [validity, self.offsets_buffer, self.data_buffer])


def map_array(offsets: pa.Buffer, keys: pa.Array, values: pa.Array, kind: pa.MapType, nullable: bool) -> pa.Array:
    """Assemble maps. If they are ``nullable``, an empty one is NULL."""
    ends = np.frombuffer(offsets, np.int32)
    validity = bitmap(ends[1:] > ends[:-1]) if nullable else None
    entries = pa.Array.from_buffers(kind.field(0).type, len(keys), [None], children=[keys, values])
    return pa.Array.from_buffers(kind, len(ends) - 1, [validity, offsets], children=[entries])


def numbers(values: np.ndarray) -> pa.Array:
    """Wrap a contiguous array. ``pa.array`` would import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def binaries(values: list[bytes]) -> pa.Array:
    """Make a binary array of a few values. ``pa.array`` would import pandas."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(values), [None, *map(pa.py_buffer, (offsets, b"".join(values)))])


def texts(values: list[str]) -> pa.Array:
    """As :func:`binaries`, for a string array."""
    return binaries([value.encode() for value in values]).view(pa.string())
