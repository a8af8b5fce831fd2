"""The second pass over a page: which column each value of a batch belongs to, and how large the columns will be."""

import numpy as np

from airflow_provider_sls.engine.formats.kernels.compiler import INTS, LONGS, PAGE, inlined, kernel
from airflow_provider_sls.engine.formats.kernels.memory import get, get_word, put, size, smaller
from airflow_provider_sls.engine.formats.kernels.vectors import CHUNK
from airflow_provider_sls.engine.formats.keys import MAX_KEY_BYTES
from airflow_provider_sls.engine.formats.loggroups import keytable, outline, wire
from airflow_provider_sls.engine.formats.loggroups.keytable import NO_COLUMN, ONCE, find, find_framed, is_framed
from airflow_provider_sls.engine.formats.loggroups.pairs import PAIR, put_pair
from airflow_provider_sls.engine.formats.loggroups.wire import ABSENT, DAMAGED, field, pair

# A cell: one value of one row.
CELL_COLUMN, CELL_START, CELL_LENGTH = range(3)
CELL = 3

# A row. It owns the cells up to LAST_CELL, and a range each of the tags and the extras.
SECONDS, NANOS, LAST_CELL, FIRST_TAG, LAST_TAG, FIRST_EXTRA, LAST_EXTRA = range(7)
ROW = 7

# The state. The caller sets the first five and zeroes the next five for each batch; the scan leaves a new key in the
# last three. SERIAL is at least every count in the key table, so a log can start its own counts from there.
SEED, CLOSED, WITH_TOPIC, WITH_SOURCE, BUDGET, ROWS, CELLS, EXTRAS, COLUMNS, WEIGHT, SERIAL = range(11)
KEY_START, KEY_LENGTH, KEY_OCCURRENCE = range(11, 14)
STATE = 14

# Why a scan stopped, unless the page is DAMAGED.
DONE, BATCH_FULL, NEW_KEY, NO_CELLS, NO_EXTRAS = range(5)

#: A column's tally is its bytes, plus this for each of its values.
ONE_VALUE = 1 << 32


@inlined
def _put_cell(cells: np.ndarray, cell: int, tallies: np.ndarray, column: int, start: int, length: int) -> int:
    """Note a value, and return 1 if it is its column's first."""
    put(cells, cell + CELL_COLUMN, column)
    put(cells, cell + CELL_START, start)
    put(cells, cell + CELL_LENGTH, length)
    tally = get(tallies, column)
    put(tallies, column, tally + length + ONE_VALUE)
    return 1 if tally == 0 else 0


@inlined
def _usual_contents(
    page: np.ndarray,
    at: int,
    end: int,
    buckets: np.ndarray,
    keys: np.ndarray,
    seed: int,
    serial: int,
    cells: np.ndarray,
    cell: int,
    tallies: np.ndarray,
    previous: int,
) -> tuple[int, int, int]:
    """Take contents while each is a short key, new to the log but not to the batch, and then a value under 16 KiB.

    Nearly all the time goes here. Return where the first other field starts, the next free cell, and the last bucket.
    """
    # Stopping here leaves room to read any key, and to note a cell for each content, which is six bytes or more.
    last = smaller(smaller(end, size(page) - 5 * CHUNK), at + size(cells) - cell - CELL)
    while at < last and get(page, at) == wire.CONTENT:
        inner, whole = wire.short_length(page, at + 1)
        key_length = get(page, inner + 1)
        value, length = wire.short_length(page, inner + (key_length & 0x7F) + 3)
        if whole >= wire.SHORT or inner + whole > end or value + length != inner + whole:
            break
        # Logs mostly repeat the order of their keys.
        bucket = get(buckets, previous + keytable.NEXT)
        if not is_framed(buckets, bucket, keys, page, inner, key_length):
            bucket = find_framed(buckets, keys, seed, page, inner, key_length) if key_length < 2 * CHUNK else -1
            if bucket < 0:
                break
            put(buckets, previous + keytable.NEXT, bucket)
        column = get(buckets, bucket + keytable.COLUMN)
        if get(buckets, bucket + keytable.SEEN) > serial or get(tallies, column) == 0:
            break
        put(buckets, bucket + keytable.SEEN, serial + 1)
        _put_cell(cells, cell, tallies, column, value, length)
        at, cell, previous = inner + whole, cell + CELL, bucket
    return at, cell, previous


@kernel(PAGE, LONGS, INTS, INTS, LONGS, PAGE, LONGS, LONGS, INTS, INTS, LONGS)
def scan(  # noqa: C901
    page: np.ndarray,
    rules: np.ndarray,
    groups: np.ndarray,
    logs: np.ndarray,
    buckets: np.ndarray,
    keys: np.ndarray,
    state: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    extras: np.ndarray,
    tallies: np.ndarray,
) -> int:
    """Add whole logs to a batch that starts at the first of ``logs``, and say why no more. It can be called again."""
    seed, required = get(state, SEED), get(rules, wire.REQUIRED)
    row, cell, extra, columns = get(state, ROWS), get(state, CELLS), get(state, EXTRAS), get(state, COLUMNS)
    stop, last = DONE, 0
    while row * outline.LOG < size(logs):
        at, end = get(logs, row * outline.LOG + outline.LOG_START), get(logs, row * outline.LOG + outline.LOG_END)
        group = get(logs, row * outline.LOG + outline.LOG_GROUP)
        weight = get(state, WEIGHT) + end - at + get(groups, group + outline.WEIGHT)
        serial = get(state, SERIAL)
        put(state, SERIAL, serial + end - at)
        time = wire.short_time(get_word(page, at)) if at + 8 <= end else ABSENT
        timed, nanos = time != ABSENT, ABSENT
        at += 6 * timed
        while True:
            at, cell, last = _usual_contents(page, at, end, buckets, keys, seed, serial, cells, cell, tallies, last)
            if at == end:
                break
            if (at + 5 == end) & (get(page, at) == get(rules, wire.NANOS)):
                tag, start, at = get(page, at), at + 1, end
            else:
                tag, start, at = field(page, at, end)
            if tag == wire.CONTENT:
                key, key_length, value, length = pair(page, start, at, required)
                if key == DAMAGED:
                    return DAMAGED
                bucket = find(buckets, keys, seed, page, key, key_length + ONCE)
                nth = 1
                if get(buckets, bucket + keytable.SHAPE) != 0:
                    seen = get(buckets, bucket + keytable.SEEN)
                    nth += seen - serial if seen > serial else 0
                    put(buckets, bucket + keytable.SEEN, serial + nth)
                if nth > 1:
                    bucket = find(buckets, keys, seed, page, key, key_length + nth * ONCE)
                column = get(buckets, bucket + keytable.COLUMN)
                if column != NO_COLUMN:
                    if cell + CELL > size(cells):
                        stop = NO_CELLS
                        break
                    columns += _put_cell(cells, cell, tallies, column, value, length)
                    cell += CELL
                elif (get(state, CLOSED) == 0) & (key_length <= MAX_KEY_BYTES):
                    put(state, KEY_START, key)
                    put(state, KEY_LENGTH, key_length)
                    put(state, KEY_OCCURRENCE, nth)
                    stop = NEW_KEY
                    break
                else:
                    # The repeats of a key that the table lacks are counted later.
                    put_pair(extras, extra, key, key_length, value, length, nth if nth > 1 else 0)
                    extra += PAIR
            elif tag == wire.TIME:
                time, timed = start, True
            elif tag == get(rules, wire.NANOS):
                nanos = get(page, start) | get(page, start + 1) << 8 | get(page, start + 2) << 16
                nanos |= get(page, start + 3) << 24
            elif tag == DAMAGED:
                return DAMAGED
        if stop != DONE:
            break
        if (row > 0) & (weight + 4 * (row + 1) * columns > get(state, BUDGET)) | ((row + 1) * ROW > size(rows)):
            stop = BATCH_FULL
            break
        if (cell + 2 * CELL > size(cells)) | (extra > size(extras)):
            stop = NO_EXTRAS if extra > size(extras) else NO_CELLS
            break
        if (required != 0) & (not timed):
            return DAMAGED
        if get(state, WITH_TOPIC) != 0:
            start, length = get(groups, group + outline.TOPIC_START), get(groups, group + outline.TOPIC_LENGTH)
            columns += _put_cell(cells, cell, tallies, keytable.TOPIC_COLUMN, start, length)
            cell += CELL
        if get(state, WITH_SOURCE) != 0:
            start, length = get(groups, group + outline.SOURCE_START), get(groups, group + outline.SOURCE_LENGTH)
            columns += _put_cell(cells, cell, tallies, keytable.SOURCE_COLUMN, start, length)
            cell += CELL
        seconds, nanos = wire.seconds_and_nanos(time if timed else 0, nanos, get(rules, wire.MIXED_UNITS))
        put(rows, row * ROW + SECONDS, seconds)
        put(rows, row * ROW + NANOS, nanos)
        put(rows, row * ROW + LAST_CELL, cell)
        put(rows, row * ROW + FIRST_TAG, get(groups, group + outline.FIRST_TAG))
        put(rows, row * ROW + LAST_TAG, get(groups, group + outline.LAST_TAG))
        put(rows, row * ROW + FIRST_EXTRA, get(state, EXTRAS))
        put(rows, row * ROW + LAST_EXTRA, extra)
        row += 1
        put(state, ROWS, row)
        put(state, CELLS, cell)
        put(state, EXTRAS, extra)
        put(state, COLUMNS, columns)
        put(state, WEIGHT, weight)
    # Take back the log that was left half done.
    while cell > get(state, CELLS):
        cell -= CELL
        column = get(cells, cell + CELL_COLUMN)
        put(tallies, column, get(tallies, column) - get(cells, cell + CELL_LENGTH) - ONE_VALUE)
    return stop
