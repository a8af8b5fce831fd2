"""Copy a batch's cells into columns.

All columns are slices of one string array, so that a batch costs three allocations however wide it is. Between two
columns lie a few unused strings: they keep columns on whole bytes of the bitmap, and take what the copying spills.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.buffers import Strings, allocate
from airflow_provider_sls.engine.formats.kernels.compiler import BYTES, INT, INTS, LONGS, PAGE, kernel
from airflow_provider_sls.engine.formats.kernels.memory import BLOCK, fill, get, put, size, spill
from airflow_provider_sls.engine.formats.kernels.vectors import close_gaps
from airflow_provider_sls.engine.formats.loggroups import scan
from airflow_provider_sls.engine.formats.loggroups.scan import ONE_VALUE


class Grid(NamedTuple):
    """A batch's string columns, not yet checked for UTF-8. The n-th of them starts at string ``n * stride``."""

    strings: Strings
    validity: pa.Buffer | None
    stride: int


def build(page: np.ndarray, rows: np.ndarray, cells: np.ndarray, tallies: np.ndarray, present: np.ndarray) -> Grid:
    """Build the ``present`` columns of scanned rows."""
    count = len(rows) // scan.ROW
    # An odd multiple of eight, since columns a power of two apart would evict each other from the cache.
    stride = (count + 8) & ~7 | 8
    values, length = divmod(int(tallies.sum()), ONE_VALUE)
    strings = Strings.allocate(len(present) * stride, length + len(present) * BLOCK)
    sparse = values < len(present) * count
    validity, bits = allocate(len(present) * stride // 8, np.uint8)
    places = np.empty(2 * len(tallies), np.int64)
    _scatter(page, rows, cells, tallies, present, stride, places, strings.offsets, strings.data, bits)
    return Grid(strings, validity if sparse else None, stride)


@kernel(PAGE, LONGS, INTS, LONGS, LONGS, INT, LONGS, INTS, BYTES, BYTES)
def _scatter(
    page: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    tallies: np.ndarray,
    present: np.ndarray,
    stride: int,
    places: np.ndarray,
    offsets: np.ndarray,
    data: np.ndarray,
    bits: np.ndarray,
) -> None:
    count = size(rows) // scan.ROW
    # Each column has two places: where its next bytes go, and where its first string's end is noted.
    nth = written = 0
    while nth < size(present):
        column = get(present, nth)
        put(places, 2 * column, written)
        put(places, 2 * column + 1, nth * stride + 1)
        put(offsets, nth * stride, written)
        row = 0 if get(tallies, column) < count * ONE_VALUE else count
        fill(offsets, nth * stride + 1 + row, stride - 1 - row, 0xFF)
        written += (get(tallies, column) & ONE_VALUE - 1) + BLOCK
        nth += 1
    put(offsets, nth * stride, written)

    row = cell = 0
    while row < count:
        last = get(rows, row * scan.ROW + scan.LAST_CELL)
        while cell < last:
            place = 2 * get(cells, cell + scan.CELL_COLUMN)
            start, length = get(cells, cell + scan.CELL_START), get(cells, cell + scan.CELL_LENGTH)
            written = get(places, place)
            put(places, place, written + length)
            put(offsets, get(places, place + 1) + row, written + length)
            spill(data, written, page, start, length)
            cell += scan.CELL
        row += 1

    fill(bits, 0, size(bits), 0xFF)
    nth = 0
    while nth < size(present):
        column, first = get(present, nth), nth * stride
        fill(data, get(places, 2 * column), BLOCK, 0)
        # A row without a value still has -1 for its end, and so have the unused strings.
        row = 0 if get(tallies, column) < count * ONE_VALUE else count & ~7
        while row < stride:
            put(bits, first + row >> 3, close_gaps(offsets, first + row + 1))
            row += 8
        nth += 1
