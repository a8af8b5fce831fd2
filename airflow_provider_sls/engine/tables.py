"""Arrow tables whose columns come and go."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NULL_RUN = 1 << 16


def align(parts: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    """Stack tables under one schema without copying. Missing columns are NULL and cost no memory."""
    if all(part.schema.equals(parts[0].schema) for part in parts):
        parts = [pa.concat_tables(parts)]
    chunks: dict[str, list[pa.Array]] = {name: [] for name in schema.names}
    filled = dict.fromkeys(chunks, 0)
    rows = 0
    for part in parts:
        for name, column in zip(part.column_names, part.columns, strict=True):
            chunks[name] += [*_nulls(column.type, rows - filled[name]), *column.chunks]
            filled[name] = rows + part.num_rows
        rows += part.num_rows
    columns = [
        pa.chunked_array([*chunks[field.name], *_nulls(field.type, rows - filled[field.name])], field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def group_rows(table: pa.Table, keys: Sequence[str]) -> Iterator[tuple[tuple, pa.Array | None]]:
    """Yield each distinct value of `keys` with the numbers of its rows, in order; None stands for all rows."""
    codes = row_codes(table, keys)
    counts = np.bincount(codes)
    if len(counts) == 1:
        yield tuple(table[key][0].as_py() for key in keys), None
        return
    # NumPy sorts 16-bit numbers by radix.
    order = np.argsort(codes.astype(np.uint16) if len(counts) <= 1 << 16 else codes, kind="stable")
    for rows in np.split(order, np.cumsum(counts)[:-1]) if len(counts) else ():
        yield tuple(table[key][rows[0]].as_py() for key in keys), pa.array(rows)


def row_codes(table: pa.Table, keys: Sequence[str]) -> np.ndarray:
    """Number the distinct values of `keys` in order of appearance, and return each row's."""
    codes = np.zeros(table.num_rows, np.int64)
    for key in keys:
        encoded = pc.dictionary_encode(table[key].combine_chunks(), null_encoding="encode")
        if len(encoded.dictionary) > 1:
            codes = codes * len(encoded.dictionary) + encoded.indices.to_numpy()
            codes = pc.dictionary_encode(pa.array(codes)).indices.to_numpy().astype(np.int64)
    return codes


def weight(table: pa.Table) -> int:
    """The memory that a table holds, counting the objects around its buffers, which matter for small batches."""
    return table.get_total_buffer_size() + 512 * table.num_columns


def constant(value: object, kind: pa.DataType, rows: int) -> pa.Array:
    return pa.repeat(_scalar(value, kind), rows)


@lru_cache(256)
def _scalar(value: object, kind: pa.DataType) -> pa.Scalar:
    return pa.scalar(value, kind)


def _nulls(kind: pa.DataType, count: int) -> list[pa.Array]:
    return [_null_run(kind).slice(0, min(count - at, _NULL_RUN)) for at in range(0, count, _NULL_RUN)]


@lru_cache(64)
def _null_run(kind: pa.DataType) -> pa.Array:
    return pa.nulls(_NULL_RUN, kind)
