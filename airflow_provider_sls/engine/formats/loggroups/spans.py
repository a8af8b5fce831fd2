"""A batch's strings, laid end to end for the kernel that serializes them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sls.engine.formats.kernels.buffers import Strings, contents, numbers, texts
from airflow_provider_sls.engine.formats.loggroups import utf8
from airflow_provider_sls.engine.formats.loggroups.serialize import SKIPPED


def integers(array: pa.Array, null: int = 0) -> np.ndarray:
    """Copy an array of integers or booleans into int64s."""
    array = array.cast(pa.int64())
    if array.null_count:
        array = pc.coalesce(array, numbers(np.array([null], np.int64))[0])
    if not len(array):
        return np.empty(0, np.int64)
    return np.frombuffer(array.buffers()[1], np.int64, len(array), array.offset * 8).copy()


def _parts(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of strings, and the bytes from the first to the last."""
    data, ends = contents(strings)
    return ends, data[ends[0] : ends[-1]]


def has_byte(strings: pa.Array, byte: int) -> bool:
    """Say whether any string has the byte."""
    return bool((_parts(strings)[1] == byte).any())


class Entries(NamedTuple):
    """A map column taken apart: where each row's entries start, and all their keys and values."""

    offsets: np.ndarray
    keys: pa.Array
    values: pa.Array

    @classmethod
    def of(cls, maps: pa.Array, value_type: pa.DataType) -> "Entries":
        """Take maps apart. A NULL has no entries."""
        maps = pa.concat_arrays([maps]).cast(pa.map_(pa.string(), value_type))
        lists = maps.view(pa.list_(maps.type.field(0)))
        counts = integers(lists.value_lengths())
        keys, values = lists.flatten().flatten()
        return cls(np.concatenate([[0], counts.cumsum()]), keys, values)

    def rows(self) -> np.ndarray:
        """Return the row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


class Text:
    """Collects bytes, and tells where they will be."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._size = 0

    def add(self, strings: pa.Array, null: int = SKIPPED) -> np.ndarray:
        """Return a start and a length for each string, with ``null`` as the length of a NULL."""
        ends, data = _parts(strings)
        spans = np.empty((len(strings), 2), np.int32)
        np.add(ends[:-1], self._size - int(ends[0]), out=spans[:, 0])
        np.subtract(ends[1:], ends[:-1], out=spans[:, 1])
        if strings.null_count:
            bits = np.frombuffer(strings.buffers()[0], np.uint8)[strings.offset // 8 :]
            skew = strings.offset % 8
            spans[np.unpackbits(bits, count=skew + len(strings), bitorder="little")[skew:] == 0, 1] = null
        self._parts.append(data)
        self._size += len(data)
        return spans

    def joined(self) -> np.ndarray:
        """Return all the bytes."""
        return np.concatenate(self._parts)


class Originals:
    """The bytes that ``__invalid_utf8__`` kept for a batch's repaired values."""

    def __init__(self, entries: Entries, text: Text) -> None:
        values = entries.values
        self._spans = text.add(values)
        self._rows = entries.rows()
        coded = entries.keys.dictionary_encode()
        self._names, self._codes = coded.dictionary, integers(coded.indices)
        ends, data = _parts(values)
        strings = Strings.allocate(len(values), len(data))
        strings.data[: len(data)], strings.offsets[:] = data, ends - ends[0]
        self._readable = utf8.repair(strings)[0].array(pa.string())

    def restore_column(self, name: str, values: pa.Array, spans: np.ndarray) -> None:
        """Point a column's spans at its original bytes."""
        code = pc.index_in(texts([name]), self._names)[0].as_py()
        if code is not None:
            kept = np.flatnonzero(self._codes == code)
            self._restore(kept, self._rows[kept], values, spans)

    def restore_map(self, name: str, entries: Entries, spans: np.ndarray) -> None:
        """Point the spans of a map column's values at their original bytes."""
        codes = integers(pc.index_in(utf8.entry_names(name, entries.keys), self._names), null=-1)
        places = np.flatnonzero(codes >= 0)
        wanted = numbers(entries.rows()[places] << 32 | codes[places])
        kept = integers(pc.index_in(wanted, numbers(self._rows << 32 | self._codes)), null=-1)
        self._restore(kept[kept >= 0], places[kept >= 0], entries.values, spans)

    def _restore(self, kept: np.ndarray, places: np.ndarray, values: pa.Array, spans: np.ndarray) -> None:
        # A value that has been changed since, perhaps to mask it, must not be changed back.
        unchanged = integers(pc.equal(self._readable.take(numbers(kept)), values.take(numbers(places)))) == 1
        spans[places[unchanged]] = self._spans[kept[unchanged]]
