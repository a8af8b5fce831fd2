"""Kafka messages as Arrow tables."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.buffers import contents
from airflow_provider_sls.engine.formats.keys import KeyColumns
from airflow_provider_sls.engine.formats.messages.canal import Canal
from airflow_provider_sls.engine.formats.messages.changes import Changes, Dialect, Envelopes
from airflow_provider_sls.engine.formats.messages.debezium import Debezium
from airflow_provider_sls.engine.formats.messages.declared import Declared
from airflow_provider_sls.engine.formats.messages.faults import Faults
from airflow_provider_sls.engine.formats.messages.frame import Frame
from airflow_provider_sls.engine.formats.messages.naming import Naming
from airflow_provider_sls.engine.formats.messages.scan import BLANK
from airflow_provider_sls.engine.formats.messages.schemas import Schemas
from airflow_provider_sls.engine.formats.messages.tokens import Members, Values
from airflow_provider_sls.engine.formats.records import Part, Records
from airflow_provider_sls.engine.jobs.formats import CanalFormat, DebeziumFormat, JsonFormat, MessageFormat
from airflow_provider_sls.engine.tables import group_rows

#: A batch ends before its values pass this many bytes, unless one message alone does.
BATCH_BYTES = 16 << 20
BATCH_MESSAGES = 1 << 14
#: Or about this many cells, since a NULL takes room too.
BATCH_CELLS = 1 << 22
#: MySQL's own limit. Each table of a change stream has its own, since one topic may carry a whole database.
MAX_TABLE_COLUMNS = 4096


@dataclass(frozen=True)
class _Batch:
    keys: Values | None
    metadata: dict[str, pa.ChunkedArray]
    faults: Faults


class MessageDecoder:
    """Turns messages into rows. A message at fault never affects another. Each thread needs its own decoder.

    :param columns: Limits the columns of plain JSON. Further keys go to ``__extra__``.
    :param as_text: Columns that keep their source text, whatever its JSON type, and are never flattened or left out.
    """

    def __init__(
        self,
        value_format: MessageFormat,
        key_format: JsonFormat | None,
        columns: KeyColumns,
        as_text: Collection[str] = (),
    ) -> None:
        self._format, self._key_format = value_format, key_format
        self._columns, self._as_text = columns, frozenset(as_text)
        self._tables: dict[tuple[str, ...], KeyColumns] = defaultdict(lambda: KeyColumns(limit=MAX_TABLE_COLUMNS))
        self._dialect: Dialect | None = None
        if isinstance(value_format, CanalFormat | DebeziumFormat):
            self._dialect = Canal(value_format) if isinstance(value_format, CanalFormat) else Debezium(value_format)
        self._declarations = lru_cache(1024)(self._read_schema)

    def decode(self, values: pa.Array, keys: pa.Array | None, metadata: pa.Table | None) -> Iterator[Records]:
        """Yield the messages in order, in one or more batches. Tombstones and blank messages are passed over.

        A row has the key's columns, the value's, those of `metadata`, then ``__extra__`` if some row needs it.
        """
        values = values.cast(pa.binary())
        offsets, at = contents(values)[1], 0
        while at < len(values):
            fitting = int(offsets.searchsorted(int(offsets[at]) + BATCH_BYTES, side="right")) - 1 - at
            count = max(min(fitting, BATCH_MESSAGES, BATCH_CELLS // (len(self._columns.names) + 1)), 1)
            keyed = keys is not None and self._key_format is not None
            batch = _Batch(
                Values.of(keys.slice(at, count).cast(pa.binary())) if keyed else None,  # type: ignore[union-attr]
                {} if metadata is None else {name: metadata[name].slice(at, count) for name in metadata.column_names},
                Faults(count, self._format.ignore_parse_errors),
            )
            yield self._records(values.slice(at, count), batch)
            at += count

    def _records(self, values: pa.Array, batch: _Batch) -> Records:
        messages, faults = Values.of(values), batch.faults
        members = messages.members()
        faults.skip(members.outcomes == BLANK)
        faults.unparsable(members.outcomes, "the message")
        if self._dialect:
            envelopes = self._dialect.open(members, faults)
            self._check_keys(batch)
            parts = [*self._changed_tables(envelopes, batch)]
        else:
            if self._check_keys(batch):
                members = messages.only(faults.good).members()
            records = np.flatnonzero(faults.good)
            frame = Frame(len(records), Naming(self._columns, self._as_text, frozenset(batch.metadata)))
            parts = [self._part(frame, members, faults.good.cumsum() - 1, records, batch, frame.typed)]
        return Records(len(values), [part for part in parts if len(part.records)], faults.table(), values.take)

    def _check_keys(self, batch: _Batch) -> bool:
        """Take out the messages whose key is at fault, and say whether there were any."""
        if batch.keys is None or self._key_format is None:
            return False
        outcomes = batch.keys.only(batch.faults.good).members().outcomes
        if self._key_format.ignore_parse_errors:
            batch.faults.skip(outcomes > BLANK)
        batch.faults.unparsable(outcomes, "the message's key")
        return bool(outcomes.max() > BLANK)

    def _part(
        self,
        frame: Frame,
        members: Members,
        rows: np.ndarray,
        records: np.ndarray,
        batch: _Batch,
        typed: Callable[[str], pa.Array],
    ) -> Part:
        names = frame.add(members, rows, self._format)
        if batch.keys is not None and self._key_format:
            names = frame.add(batch.keys.take(records).members(), np.arange(len(records)), self._key_format) + names
        columns = {
            name: frame.columns[name].text if name in self._as_text else typed(name) for name in dict.fromkeys(names)
        }
        metadata = {name: column.take(records) for name, column in batch.metadata.items()}
        return Part(frame.table(columns | metadata), records, inferred=frozenset(columns) - self._as_text)

    def _changed_tables(self, envelopes: Envelopes, batch: _Batch) -> Iterator[Part]:
        changes = envelopes.changes.take(np.flatnonzero(batch.faults.good[envelopes.changes.records]))
        labels = [envelopes.primary_keys, *envelopes.table_id]
        tables = pa.table(labels, names=[str(nth) for nth in range(len(labels))]).take(changes.records)
        schemas = envelopes.schemas.dictionary_encode(null_encoding="encode")
        for (primary_keys, *table_id), picks in group_rows(tables, tables.column_names):
            own = changes if picks is None else changes.take(picks.to_numpy())
            key = _names(primary_keys)
            yield self._changed_table(tuple(filter(None, table_id)), key, own, schemas, batch)

    def _changed_table(
        self, table_id: tuple[str, ...], key: list[str], changes: Changes, schemas: pa.DictionaryArray, batch: _Batch
    ) -> Part:
        records, kinds, members = changes.rows()
        frame = Frame(len(records), naming := Naming(self._tables[table_id], self._as_text, frozenset(batch.metadata)))
        used, codes = np.unique(schemas.indices.to_numpy()[records], return_inverse=True)
        versions = [self._declarations(text, naming.taken) for text in schemas.dictionary.take(used).to_pylist()]
        unreadable = np.array([version is None for version in versions])
        batch.faults.reject(records[unreadable[codes]], "the types that the message declares cannot be read")
        types = Schemas([version or {} for version in versions], codes, records, batch.faults)
        part = self._part(
            frame, members, np.arange(len(records)), records, batch, lambda name: types.typed(name, frame)
        )
        good = batch.faults.good[records]
        return replace(
            part,
            data=part.data if good.all() else part.data.filter(pa.array(good)),
            records=records[good],
            kinds=kinds[good],
            table_id=table_id or None,
            primary_keys=tuple(naming.name(self._format.fields_prefix + name) for name in key),
            declared=types.spellings,
        )

    def _read_schema(self, schema: str | None, taken: frozenset[str]) -> Mapping[str, Declared] | None:
        """Return the declared types by column, or None if the schema is not one."""
        if schema is None or self._dialect is None or self._format.primitive_as_string:
            return {}
        naming = Naming(self._columns, taken=taken)
        try:
            types = self._dialect.types(schema)
            return {naming.name(self._format.fields_prefix + key): declared for key, declared in types.items()}
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            return None


@lru_cache(1024)
def _names(array: str | None) -> list[str]:
    return Values.of(pa.array([array], pa.string())).elements().cells().text.to_pylist()
