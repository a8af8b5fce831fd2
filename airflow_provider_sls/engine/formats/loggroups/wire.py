"""Protobuf's wire format, for kernels."""

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.buffers import MAX_BYTES
from airflow_provider_sls.engine.formats.kernels.compiler import helper, inlined
from airflow_provider_sls.engine.formats.kernels.memory import get, prefetch
from airflow_provider_sls.engine.formats.loggroups.dialects import MILLIS_FROM, NANOS_FROM, Dialect
from airflow_provider_sls.errors import CorruptPageError

VARINT, FIXED64, DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)

# The tags that both dialects share.
GROUP = LOG = KEY = 1 << 3 | DELIMITED
CONTENT = VALUE = 2 << 3 | DELIMITED
TIME = 1 << 3 | VARINT

# The places in a dialect's `rules`.
TOPIC, SOURCE, TAG, PATH, CONTEXT_FLOW, NANOS, REQUIRED, MIXED_UNITS = range(8)

#: In place of a tag, a position or a count: the bytes are not protobuf.
DAMAGED = -1
#: In place of a log's nanoseconds.
ABSENT = -1

#: Lengths below this take two bytes at most.
SHORT = 1 << 14

_AHEAD = 4096
_ODD = 0x2545F4914F6CDD1D
_ODD_INVERSE = int.from_bytes(pow(_ODD, -1, 2**64).to_bytes(8), signed=True)


def rules_of(dialect: Dialect) -> np.ndarray:
    """Put a dialect in the form that kernels take, with tags for field numbers."""
    delimited = (dialect.topic, dialect.source, dialect.tags, dialect.path, dialect.context_flow)
    tags = [number << 3 | DELIMITED for number in delimited]
    return np.array([*tags, dialect.nanos << 3 | FIXED32, dialect.required, dialect.mixed_units], np.int64)


def view(page: pa.Buffer | bytes) -> np.ndarray:
    """Return a page as kernels take it."""
    if len(page) > MAX_BYTES:
        raise CorruptPageError(f"A page of {len(page):,} bytes is past protobuf's 2 GiB. Lower the page size.")
    return np.frombuffer(page, np.uint8)


def check_count(dialect: Dialect, announced: int | None, found: int) -> None:
    """Refuse a page that has not as many groups as the service said, if it said."""
    if announced not in (None, found):
        raise CorruptPageError(f"{dialect.name} announced {announced} log groups, but its page has {found}. Run again.")


def damaged(dialect: Dialect, page: np.ndarray) -> CorruptPageError:
    """Return the error for a page in which a kernel found damage."""
    return CorruptPageError(
        f"A page of {len(page):,} bytes is not a list of {dialect.name} log groups: a field is cut off, malformed or "
        f"missing. Run again; if that fails too, check that the endpoint is {dialect.name} and no proxy alters replies."
    )


@helper
def _varint(page: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Return a number and the position after it, which is past ``end`` if the number is cut off or too long."""
    value = shift = 0
    while at < end and shift < 70:
        byte = get(page, at)
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, end + 1


@helper
def field(page: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """Return a field's tag, its number or else where its bytes start, and where it ends."""
    # The obsolete group fields nest. `opened` folds their numbers so that only closing them in order undoes it.
    depth = opened = 0
    while True:
        tag, start = _varint(page, at, end)
        if tag < 8 or tag >> 32 != 0 or start - at > 5:
            return DAMAGED, 0, end
        kind = tag & 7
        value = at = start
        if kind == VARINT:
            value, at = _varint(page, start, end)
        elif kind == DELIMITED:
            length, value = _varint(page, start, end)
            at = value + length if length >> 31 == 0 else end + 1
        elif kind == START_GROUP:
            depth += 1
            opened = opened * _ODD + (tag >> 3)
        elif kind == END_GROUP:
            depth -= 1
            opened = (opened - (tag >> 3)) * _ODD_INVERSE
        else:
            at += 4 if kind == FIXED32 else 8
        if at > end or kind > FIXED32 or depth < 0:
            return DAMAGED, 0, end
        if depth == 0:
            return tag if opened == 0 else DAMAGED, value, at


@inlined
def short_length(page: np.ndarray, at: int) -> tuple[int, int]:
    """Return where a length ends, and the length, which is void unless below SHORT. It may read two bytes."""
    length = get(page, at)
    if length < 0x80:
        return at + 1, length
    return at + 2, length + (get(page, at + 1) - 1 << 7)


@inlined
def quick_field(page: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """As `field`, without a call for a delimited field below SHORT."""
    if at + 3 <= end:
        tag = get(page, at)
        start, length = short_length(page, at + 1)
        if (tag & 0x87 == DELIMITED) & (tag >= 8) & (length < SHORT) & (start + length <= end):
            return tag, start, start + length
    return field(page, at, end)


@inlined
def read_ahead(page: np.ndarray, ahead: int, start: int, end: int) -> int:
    """Having skipped a log, fetch the bytes that follow it, from ``ahead`` on; return how far that got.

    Where a log starts is known only from the one before it, so the processor cannot do this by itself.
    """
    ahead = ahead if ahead > end else end
    while (ahead < end + _AHEAD) & (end - start < _AHEAD // 2):
        prefetch(page, ahead)
        prefetch(page, ahead + 64)
        prefetch(page, ahead + 128)
        prefetch(page, ahead + 192)
        ahead += 256
    return ahead


@helper
def pair(page: np.ndarray, at: int, end: int, required: int) -> tuple[int, int, int, int]:
    """Return the start and length of a content's or tag's key, then of its value. The first may be DAMAGED."""
    key = key_length = value = value_length = 0
    while at < end:
        tag, start, at = field(page, at, end)
        if tag == KEY:
            key, key_length = start, at - start
        elif tag == VALUE:
            value, value_length = start, at - start
        elif tag == DAMAGED:
            return DAMAGED, 0, 0, 0
    return DAMAGED if (required != 0) & (key * value == 0) else key, key_length, value, value_length


@inlined
def short_time(head: int) -> int:
    """Return the time in a word that starts with a TIME field of six bytes, as seconds since 1978 make; or ABSENT."""
    low = (head >> 8 & 0x7F) | (head >> 9 & 0x3F80) | (head >> 10 & 0x1FC000)
    time = low | (head >> 11 & 0xFE00000) | (head >> 12 & 0x7F0000000)
    return time if head & 0x8080808080FF == 0x008080808000 | TIME else ABSENT


@inlined
def seconds_and_nanos(time: int, nanos: int, mixed_units: int) -> tuple[int, int]:
    """Turn a log's two time fields into seconds and the nanoseconds within them, which may be ABSENT."""
    if mixed_units == 0:
        return time & 0xFFFFFFFF, nanos
    if time < MILLIS_FROM:
        return time, nanos
    if time < NANOS_FROM:
        return time // 1000, time % 1000 * 1_000_000 + (0 if nanos == ABSENT else nanos % 1_000_000)
    return time // 1_000_000_000, time % 1_000_000_000
