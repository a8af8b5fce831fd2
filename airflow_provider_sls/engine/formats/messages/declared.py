"""Columns whose type a message declares, and the encodings in which their values come."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sls.engine.formats.kernels.buffers import contents
from airflow_provider_sls.engine.formats.messages.scan import ESCAPED, STRING
from airflow_provider_sls.engine.formats.messages.tokens import Cells
from airflow_provider_sls.engine.shaping.arrays import either, flags, only
from airflow_provider_sls.engine.shaping.convert import Converted, convert
from airflow_provider_sls.engine.shaping.to_time import from_seconds
from airflow_provider_sls.engine.shaping.types import MAX_DECIMAL_DIGITS, ColumnType, parse_type
from airflow_provider_sls.times import DAY

_BASE64 = r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
_SEXTETS = np.zeros(256, np.uint16)
_SEXTETS[list(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")] = range(64)
_DECIMAL_BYTES = 16


@dataclass(frozen=True)
class Declared:
    """A type, and how to undo the encoding of its values: `decode(cells, *arguments)`, NULL where it cannot."""

    type: ColumnType
    decode: Callable[..., pa.Array] | None = None
    arguments: tuple[Any, ...] = ()
    zone: str | None = None
    # Text that begins with this stands for NULL.
    nothing: str | None = None

    def read(self, cells: Cells) -> Converted:
        text = cells.text
        if self.nothing:
            text = only(text, pc.invert(pc.starts_with(text, self.nothing)))
        if self.decode is None:
            return self.type.convert(text, zone=self.zone)
        values = self.type.convert(self.decode(cells, *self.arguments)).values
        misfits = pc.and_(values.is_null(), text.is_valid())
        return Converted(values, misfits if misfits.true_count else None)


@lru_cache(1024)
def sql(name: str) -> ColumnType:
    return parse_type(name)


def latin1(cells: Cells) -> pa.Array:
    """Read bytes that were written as one character each."""
    text = only(cells.text, pc.match_substring_regex(cells.text, r"^[\x00-\xff]*$"))
    data, offsets = contents(text)
    data = data[offsets[0] : offsets[-1]]
    leads = np.flatnonzero(data >= 0xC0)
    decoded = data.copy()
    decoded[leads + 1] = data[leads] << 6 | data[leads + 1] & 0x3F
    return _binary(np.delete(decoded, leads), pc.utf8_length(text))


def base64(cells: Cells) -> pa.Array:
    return _from_base64(cells.text)


def decimal(cells: Cells, scale: int) -> pa.Array:
    """Read JSON numbers, and strings as the base64 of an unscaled big-endian integer."""
    kind = pa.decimal128(MAX_DECIMAL_DIGITS, scale)

    def encoded(text: pa.Array) -> pa.Array:
        packed = _from_base64(text)
        data, offsets = contents(packed)
        lengths = np.diff(offsets)
        data = np.append(data, np.uint8(0))
        signs = (data[offsets[:-1]] >> 7) * np.uint8(0xFF)
        places = np.arange(_DECIMAL_BYTES)
        own = data.take(offsets[1:, None] - 1 - places, mode="clip")
        words = np.where(places < lengths[:, None], own, signs[:, None])
        unscaled = pa.Array.from_buffers(pa.decimal128(MAX_DECIMAL_DIGITS, 0), len(text), [None, pa.py_buffer(words)])
        fits = (lengths > 0) & (lengths <= _DECIMAL_BYTES) & (np.abs(words.view(np.int64)[:, 1] * 2.0**64) < 1e38)
        return only(unscaled, pa.array(fits)).view(kind)

    numeric = pa.array(cells.kinds & (STRING | ESCAPED) == 0)
    return either(cells.text, numeric, lambda numbers: convert(numbers, kind).values, encoded)


def ticks(cells: Cells, nanos_each: int, to: pa.DataType) -> pa.Array:
    """Read counts of a unit since 1970, or for a time since midnight."""
    counts = convert(cells.text, pa.int64()).values
    numbers, valid = counts.fill_null(0).to_numpy(), flags(counts.is_valid())
    if nanos_each > 10**9:
        seconds, rest = numbers.clip(-(2**32), 2**32) * (nanos_each // 10**9), np.zeros_like(numbers)
    else:
        seconds, rest = np.divmod(numbers, 10**9 // nanos_each)
    if pa.types.is_time(to):
        valid = valid & (seconds >= 0) & (seconds < DAY)
    return from_seconds(seconds, rest * nanos_each, valid, to)


def enum_label(cells: Cells, labels: Sequence[str]) -> pa.Array:
    """Read MySQL's index of a label, from 1, where 0 is the empty text. Other text is a label already."""
    indexes = pc.index_in(cells.text, pa.array(map(str, range(len(labels) + 1)), pa.string()))
    return pc.coalesce(pa.array(["", *labels]).take(indexes), cells.text)


def set_labels(cells: Cells, labels: Sequence[str]) -> pa.Array:
    """Read MySQL's bit mask of labels. Other text is labels already, between commas."""

    def masked(text: pa.Array) -> pa.Array:
        masks = convert(text, pa.int64()).values
        bits = masks.fill_null(0).to_numpy().view(np.uint64)
        chosen = bits[:, None] >> np.arange(len(labels), dtype=np.uint64) & np.uint64(1)
        offsets = pa.array(np.append(0, chosen.sum(axis=1, dtype=np.int64).cumsum()), pa.int32())
        lists = pa.ListArray.from_arrays(offsets, pa.array(labels, pa.string()).take(chosen.nonzero()[1]))
        return only(lists, pc.and_(masks.is_valid(), pa.array(bits >> np.uint64(len(labels) - 1) <= 1)))

    numeric = pc.match_substring_regex(cells.text, r"^-?\d*$")
    text = pc.if_else(pc.equal(cells.text, ""), "0", cells.text)
    return either(text, numeric, masked, lambda listed: pc.split_pattern(listed, ","))


def _from_base64(text: pa.Array) -> pa.Array:
    text = only(text, pc.match_substring_regex(text, _BASE64))
    data, offsets = contents(text)
    quads = data[offsets[0] : offsets[-1]].reshape(-1, 4)
    sextets = _SEXTETS[quads]
    triples = (
        sextets[:, :3] << np.array([2, 4, 6], np.uint16) | sextets[:, 1:] >> np.array([4, 2, 0], np.uint16)
    ).astype(np.uint8)
    lengths = pc.divide(pc.multiply(pc.binary_length(pc.ascii_rtrim(text, "=")), 3), 4)
    return _binary(triples[quads[:, 1:] != ord("=")], lengths)


def _binary(data: np.ndarray, lengths: pa.Array) -> pa.Array:
    offsets = np.append(0, lengths.fill_null(0).to_numpy().cumsum()).astype(np.int32)
    values = pa.Array.from_buffers(pa.binary(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return only(values, lengths.is_valid())
