"""The kernels that write rows as a LogGroupList.

Strings are spans: a start and a length in one array of bytes. Given an empty ``out``, a function that writes only
measures, so that sizes and bytes cannot disagree.
"""

import numpy as np

from airflow_provider_sls.engine.formats.kernels.compiler import (
    BYTES,
    INT,
    INTS,
    LONGS,
    PAGE,
    helper,
    inlined,
    kernel,
)
from airflow_provider_sls.engine.formats.kernels.hashing import same
from airflow_provider_sls.engine.formats.kernels.memory import get, put, put_word, size, spill
from airflow_provider_sls.engine.formats.loggroups import pairs, wire
from airflow_provider_sls.engine.formats.loggroups.pairs import PAIR

# A row. Its times are as on the wire; its tags and extras are ranges of `entries`, which are laid out as pairs.
TIME, NANOS, TOPIC_START, TOPIC_LENGTH, SOURCE_START, SOURCE_LENGTH = range(6)
FIRST_TAG, LAST_TAG, FIRST_EXTRA, LAST_EXTRA = range(6, 10)
ROW = 10

# A content column. Columns, and each row's extras, come in order of occurrence.
KEY_START, KEY_LENGTH, OCCURRENCE, FIRST_SPAN = range(4)
COLUMN = 4

#: In place of a tag's occurrence, which its order tells: the field that holds the value alone, or zero.
OWN_FIELD = pairs.OCCURRENCE
#: The length of a value that is left out.
SKIPPED = -1


@inlined
def _varint_size(number: int) -> int:
    length = 1
    while number >> 7 != 0:
        number, length = number >> 7 & (1 << 57) - 1, length + 1
    return length


@inlined
def _head(out: np.ndarray, at: int, tag: int, number: int) -> int:
    """Write a tag and a varint."""
    if size(out) == 0:
        return at + 1 + _varint_size(number)
    put(out, at, tag)
    while number >> 7 != 0:
        at += 1
        put(out, at, number | 0x80)
        number = number >> 7 & (1 << 57) - 1
    put(out, at + 1, number)
    return at + 2


@inlined
def _string(out: np.ndarray, at: int, tag: int, data: np.ndarray, start: int, length: int) -> int:
    at = _head(out, at, tag, length)
    if size(out) != 0:
        spill(out, at, data, start, length)
    return at + length


@inlined
def _pair(
    out: np.ndarray, at: int, tag: int, data: np.ndarray, key: int, key_length: int, value: int, length: int
) -> int:
    at = _head(out, at, tag, 2 + _varint_size(key_length) + key_length + _varint_size(length) + length)
    return _string(out, _string(out, at, wire.KEY, data, key, key_length), wire.VALUE, data, value, length)


@inlined
def _log(
    out: np.ndarray,
    at: int,
    row: int,
    rules: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    spans: np.ndarray,
    entries: np.ndarray,
) -> int:
    """Write the inside of a log. Merging columns and extras by occurrence keeps a repeated key's values in order."""
    at = _head(out, at, wire.TIME, get(rows, row * ROW + TIME))
    column, entry, last = 0, get(rows, row * ROW + FIRST_EXTRA), get(rows, row * ROW + LAST_EXTRA)
    while (column < size(columns)) | (entry < last):
        if entry == last or (
            column < size(columns) and get(columns, column + OCCURRENCE) <= get(entries, entry + pairs.OCCURRENCE)
        ):
            key, key_length = get(columns, column + KEY_START), get(columns, column + KEY_LENGTH)
            span = 2 * (get(columns, column + FIRST_SPAN) + row)
            value, length = get(spans, span), get(spans, span + 1)
            column += COLUMN
        else:
            key, key_length = get(entries, entry + pairs.KEY_START), get(entries, entry + pairs.KEY_LENGTH)
            value, length = get(entries, entry + pairs.VALUE_START), get(entries, entry + pairs.VALUE_LENGTH)
            entry += PAIR
        if length != SKIPPED:
            at = _pair(out, at, wire.CONTENT, data, key, key_length, value, length)
    if get(rows, row * ROW + NANOS) == wire.ABSENT:
        return at
    if size(out) != 0:
        put_word(out, at, get(rules, wire.NANOS) | get(rows, row * ROW + NANOS) << 8)
    return at + 5


@helper
def _metadata(
    out: np.ndarray,
    at: int,
    row: int,
    rules: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
    topic_key: tuple[int, int],
) -> int:
    """Write what follows a group's logs. A dialect without topics gets a tag instead."""
    topic, topic_length = get(rows, row * ROW + TOPIC_START), get(rows, row * ROW + TOPIC_LENGTH)
    has_topics = get(rules, wire.TOPIC) >= 8
    if has_topics & (topic_length > 0):
        at = _string(out, at, get(rules, wire.TOPIC), data, topic, topic_length)
    source, length = get(rows, row * ROW + SOURCE_START), get(rows, row * ROW + SOURCE_LENGTH)
    if length > 0:
        at = _string(out, at, get(rules, wire.SOURCE), data, source, length)
    entry, used = get(rows, row * ROW + FIRST_TAG), 1
    while entry < get(rows, row * ROW + LAST_TAG):
        value, length = get(entries, entry + pairs.VALUE_START), get(entries, entry + pairs.VALUE_LENGTH)
        own = get(entries, entry + OWN_FIELD)
        if (length > 0) & (used >> own & 1 == 0):
            at, used = _string(out, at, own << 3 | wire.DELIMITED, data, value, length), used | 1 << own
        elif length != SKIPPED:
            key, key_length = get(entries, entry + pairs.KEY_START), get(entries, entry + pairs.KEY_LENGTH)
            at = _pair(out, at, get(rules, wire.TAG), data, key, key_length, value, length)
        entry += PAIR
    if (not has_topics) & (topic_length > 0):
        at = _pair(out, at, get(rules, wire.TAG), data, topic_key[0], topic_key[1], topic, topic_length)
    return at


@inlined
def _same_spans(data: np.ndarray, table: np.ndarray, one: int, other: int) -> bool:
    """Compare the two spans that follow each of two places in a table."""
    done = 0
    while done < 4:
        length = get(table, one + done + 1)
        if length != get(table, other + done + 1):
            return False
        if length > 0 and not same(data, get(table, one + done), data, get(table, other + done), length):
            return False
        done += 2
    return True


@inlined
def _same_metadata(data: np.ndarray, rows: np.ndarray, entries: np.ndarray, one: int, other: int) -> bool:
    entry, last = get(rows, one * ROW + FIRST_TAG), get(rows, one * ROW + LAST_TAG)
    apart = get(rows, other * ROW + FIRST_TAG) - entry
    if get(rows, other * ROW + LAST_TAG) != last + apart:
        return False
    while entry < last and _same_spans(data, entries, entry, entry + apart):
        entry += PAIR
    return entry == last and _same_spans(data, rows, one * ROW + TOPIC_START, other * ROW + TOPIC_START)


@kernel(BYTES, LONGS, PAGE, LONGS, INTS, INTS, INTS, INT, INT, INT, INT, LONGS, LONGS)
def write(
    out: np.ndarray,
    rules: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    spans: np.ndarray,
    entries: np.ndarray,
    topic_key: int,
    topic_key_length: int,
    max_bytes: int,
    max_logs: int,
    log_sizes: np.ndarray,
    group_sizes: np.ndarray,
) -> int:
    """Return the page's size. Measuring also cuts the groups, noting sizes for the call that writes.

    A group's size is noted at its first row, and zero at the others.
    """
    key = topic_key, topic_key_length
    at = row = first = 0
    while row < size(log_sizes):
        if size(out) != 0:
            if get(group_sizes, row) != 0:
                at = _head(out, at, wire.GROUP, get(group_sizes, row))
            at = _head(out, at, wire.LOG, get(log_sizes, row))
        end = _log(out, at, row, rules, data, rows, columns, spans, entries)
        if size(out) != 0:
            at = end
            if row + 1 == size(log_sizes) or get(group_sizes, row + 1) != 0:
                at = _metadata(out, at, row, rules, data, rows, entries, key)
        else:
            put(log_sizes, row, end - at)
            grown = _head(out, end - at, wire.LOG, end - at)
            held = get(group_sizes, first) if row > 0 else 0
            fits = (
                (row > 0) & (row - first < max_logs) & (_head(out, held + grown, wire.GROUP, held + grown) <= max_bytes)
            )
            if fits and _same_metadata(data, rows, entries, first, row):
                at -= _head(out, held, wire.GROUP, held)
                put(group_sizes, row, 0)
            else:
                first, held = row, _metadata(out, 0, row, rules, data, rows, entries, key)
            put(group_sizes, first, held + grown)
            at += _head(out, held + grown, wire.GROUP, held + grown)
        row += 1
    return at
