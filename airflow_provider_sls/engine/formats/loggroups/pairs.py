"""Lists of keys and values in a page, such as tags, as the parts of a map column."""

import secrets

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.buffers import Strings, allocate
from airflow_provider_sls.engine.formats.kernels.compiler import BYTES, INT, INTS, LONGS, PAGE, inlined, kernel
from airflow_provider_sls.engine.formats.kernels.hashing import digest, same
from airflow_provider_sls.engine.formats.kernels.memory import BLOCK, get, put, size, spill
from airflow_provider_sls.engine.formats.kernels.vectors import CHUNK, is_plain
from airflow_provider_sls.engine.formats.keys import map_key
from airflow_provider_sls.engine.formats.loggroups.dialects import CONTEXT_FLOW_TAG, PATH_TAG

# A pair. A negative KEY_START is the complement of a position among `names`, for a key that the page does not spell.
# An OCCURRENCE of zero has yet to be counted.
KEY_START, KEY_LENGTH, VALUE_START, VALUE_LENGTH, OCCURRENCE = range(5)
PAIR = 5

_NAMES = np.frombuffer((PATH_TAG + CONTEXT_FLOW_TAG).encode() + bytes(4 * BLOCK), np.uint8)
PATH_KEY = (~0, len(PATH_TAG))
CONTEXT_FLOW_KEY = (~len(PATH_TAG), len(CONTEXT_FLOW_TAG))

_SEED = secrets.randbits(62)


@inlined
def put_pair(pairs: np.ndarray, at: int, key: int, key_length: int, value: int, length: int, nth: int) -> None:
    """Note a pair, if the array has room for it."""
    if at + PAIR <= size(pairs):
        put(pairs, at + KEY_START, key)
        put(pairs, at + KEY_LENGTH, key_length)
        put(pairs, at + VALUE_START, value)
        put(pairs, at + VALUE_LENGTH, length)
        put(pairs, at + OCCURRENCE, nth)


@kernel(PAGE, PAGE, INTS, LONGS, INT, INT, INTS, INTS)
def _survey(
    page: np.ndarray,
    names: np.ndarray,
    pairs: np.ndarray,
    ranges: np.ndarray,
    stride: int,
    seed: int,
    latest: np.ndarray,
    odd: np.ndarray,
) -> tuple[int, int, int, int]:
    """Count occurrences, and list in ``odd`` the pairs whose key may not be its own name.

    ``latest`` is a hash table of -1s with room for the longest range. Return how many pairs are odd, and how many
    pairs, key bytes and value bytes all the rows have.
    """
    odds = count = all_keys = all_values = keys = values = row = 0
    previous = previous_last = -1
    while row < size(ranges):
        first, last = get(ranges, row), get(ranges, row + 1)
        row += stride
        at = last
        # The rows of a group share their range.
        if (first != previous) | (last != previous_last):
            previous, previous_last, at, keys, values = first, last, first, 0, 0
        while at < last:
            key, length = get(pairs, at + KEY_START), get(pairs, at + KEY_LENGTH)
            data, key = (page, key) if key >= 0 else (names, ~key)
            nth, slot = 1, digest(data, key, length, seed)
            while get(latest, slot & size(latest) - 1) >= first:
                other = get(latest, slot & size(latest) - 1)
                start = get(pairs, other + KEY_START)
                other_data, start = (page, start) if start >= 0 else (names, ~start)
                if get(pairs, other + KEY_LENGTH) == length and same(data, key, other_data, start, length):
                    nth = get(pairs, other + OCCURRENCE) + 1
                    break
                slot += 1
            put(latest, slot & size(latest) - 1, at)
            if get(pairs, at + OCCURRENCE) == 0:
                put(pairs, at + OCCURRENCE, nth)
            done = 0
            while done < length and is_plain(data, key + done, length - done):
                done += CHUNK
            if (done < length) | (get(pairs, at + OCCURRENCE) > 1):
                put(odd, odds, at)
                odds += 1
            keys += length
            values += get(pairs, at + VALUE_LENGTH)
            at += PAIR
        count += last - first
        all_keys += keys
        all_values += values
    return odds, count // PAIR, all_keys, all_values


@kernel(PAGE, PAGE, INTS, LONGS, INT, INTS, INTS, BYTES)
def _gather(
    page: np.ndarray,
    names: np.ndarray,
    halves: np.ndarray,
    ranges: np.ndarray,
    stride: int,
    ends: np.ndarray,
    offsets: np.ndarray,
    data: np.ndarray,
) -> None:
    """Copy out every row's keys or values, whichever ``halves`` starts at, and note where each row's end."""
    count = written = row = 0
    put(offsets, 0, 0)
    put(ends, 0, 0)
    while row * stride < size(ranges):
        at, last = get(ranges, row * stride), get(ranges, row * stride + 1)
        while at < last:
            start, length = get(halves, at), get(halves, at + 1)
            source, start = (page, start) if start >= 0 else (names, ~start)
            spill(data, written, source, start, length)
            written += length
            count += 1
            put(offsets, count, written)
            at += PAIR
        row += 1
        put(ends, row, count)


def collect(page: np.ndarray, pairs: np.ndarray, ranges: np.ndarray, stride: int) -> tuple[pa.Buffer, Strings, Strings]:
    """Return the offsets, keys and values of a map for each row. No map has a key twice; values are not checked.

    Every ``stride`` numbers in ``ranges`` come a row's first position in ``pairs`` and the one past its last.
    """
    firsts, lasts = ranges[::stride], ranges[1::stride]
    spanned = int(lasts[-1] - firsts[0]) // PAIR
    latest = np.full(4 << int((lasts - firsts).max() // PAIR).bit_length(), -1, np.int32)
    odd = np.empty(spanned, np.int32)
    odds, count, key_bytes, value_bytes = _survey(page, _NAMES, pairs, ranges, stride, _SEED, latest, odd)
    names = _NAMES
    if odds:
        pairs, names = _renamed(page, pairs[: lasts[-1]], odd[:odds])
        lengths = np.concatenate([[0], pairs[KEY_LENGTH::PAIR].cumsum(dtype=np.int64)])
        key_bytes = int((lengths[lasts // PAIR] - lengths[firsts // PAIR]).sum())
    offsets, ends = allocate(len(firsts) + 1, np.int32)
    keys, values = Strings.allocate(count, key_bytes), Strings.allocate(count, value_bytes)
    _gather(page, names, pairs[KEY_START:], ranges, stride, ends, keys.offsets, keys.data)
    _gather(page, names, pairs[VALUE_START:], ranges, stride, ends, values.offsets, values.data)
    return offsets, keys, values


def _renamed(page: np.ndarray, pairs: np.ndarray, odd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy of the pairs in which the odd ones point at their names, and those names."""
    keys = Strings.allocate(len(odd), int(pairs[odd + KEY_LENGTH].sum()))
    ranges = np.stack([odd, odd + PAIR], axis=1).astype(np.int64).ravel()
    _gather(page, _NAMES, pairs, ranges, 2, np.empty_like(keys.offsets), keys.offsets, keys.data)
    coded = keys.array(pa.binary()).dictionary_encode()
    codes = np.frombuffer(coded.indices.buffers()[1], np.int32, len(odd)).astype(np.int64)
    distinct, which = np.unique(codes << 32 | pairs[odd + OCCURRENCE], return_inverse=True)
    spellings = coded.dictionary.to_pylist()
    names = [map_key(spellings[code >> 32], code & 0xFFFFFFFF).encode() for code in distinct.tolist()]
    lengths = np.array([len(name) for name in names])
    pairs = pairs.copy()
    pairs[odd + KEY_START] = ~(len(_NAMES) + lengths.cumsum() - lengths)[which]
    pairs[odd + KEY_LENGTH] = lengths[which]
    return pairs, np.frombuffer(b"".join([_NAMES.tobytes(), *names]), np.uint8)
