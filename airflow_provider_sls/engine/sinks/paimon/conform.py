"""Making rows and a table agree: the table gains and widens columns where it may, and the rows convert."""

import json
import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pypaimon.schema.schema_change import SchemaChange

from airflow_provider_sls.engine import columns
from airflow_provider_sls.engine.jobs.shaping import Schema
from airflow_provider_sls.engine.shaping.convert import convert
from airflow_provider_sls.engine.shaping.rows import Rows
from airflow_provider_sls.engine.shaping.types import ColumnType, widen
from airflow_provider_sls.engine.sinks.paimon.table import LakeTable, paimon_type
from airflow_provider_sls.errors import TableError

log = logging.getLogger(__name__)

# The BIGINT columns that have held a number which DOUBLE would round.
LARGE_INTEGERS = "airflow-provider-sls.large-integers"
_EXACT_IN_DOUBLE = 1 << 53
# A directory's name has at most 255 bytes, and escaping can triple a character.
MAX_PARTITION_BYTES = 200


class Conformer:
    def __init__(self, table: LakeTable, policy: Schema, zone: str | None) -> None:
        self._table = table
        self._policy = policy
        self._zone = zone
        self._left_out: set[str] = set()

    def conform(self, rows: Rows, dirty: list[pa.Table]) -> Rows:
        """Return the rows in the table's types, with columns that are still to be added. Misfits go to `dirty`."""
        table = self._table
        rows = self._without_new_columns(rows)
        flexible = [name for name in rows.data.column_names if name in rows.flexible]
        if flexible:
            # Added now rather than with the next write, so that the next batch has a type to widen.
            table.add_columns((rows.data.schema.field(name) for name in flexible), rows.declared)
            if self._changes(rows, flexible):
                table.alter(lambda: self._changes(rows, flexible))
        given = dict(zip(rows.data.column_names, rows.data.schema.types, strict=True))
        types = {name: table.types[name] for name in table.required if name not in columns.OURS}
        for name, kind in given.items():
            wanted = table.types.get(name)
            if wanted and (wanted.arrow != kind or wanted.length or wanted.precision is not None):
                types[name] = wanted
        rows = self._without_respelled_keys(rows, types, dirty).typed(types, self._zone, dirty)
        return self._without_long_partitions(rows, dirty)

    def _without_new_columns(self, rows: Rows) -> Rows:
        if self._policy.allows("add.column"):
            return rows
        new = [name for name in rows.data.column_names if name not in self._table.types and name not in columns.OURS]
        if new and self._policy.on_change == "exception":
            raise TableError(
                f"Logs have the new key {new[0]!r}, and schema.change.behavior is exception. "
                f"Add the column to {self._table.name}, or choose another behaviour."
            )
        for name in sorted(set(new) - self._left_out):
            log.warning("The key %r is left out: the job keeps the columns of %s as they are.", name, self._table.name)
        self._left_out.update(new)
        return replace(rows, data=rows.data.drop_columns(new))

    def _changes(self, rows: Rows, names: list[str]) -> list[SchemaChange]:
        """Widen what these rows need widened, judged against the version of the table that is loaded now."""
        table = self._table
        large = set(json.loads(table.options.get(LARGE_INTEGERS, "[]")))
        found, changes = set(), []
        for name in names:
            column, held = rows.data[name], table.types[name]
            if name in table.keys or column.null_count == len(column):
                continue
            if _has_large_integers(column):
                found.add(name)
            wider = widen(held.arrow, column.type, small_integers=name not in large | found)
            declared = rows.declared.get(name) if column.type == wider else None
            limited = held.length or held.precision is not None
            if (wider == held.arrow and not limited) or _fits(column, held, wider):
                continue
            if self._policy.allows("alter.column.type"):
                kind = paimon_type(wider, declared if declared != held.name and wider != held.arrow else None)
                changes.append(SchemaChange.update_column_type(name, kind, keep_nullability=True))
            elif self._policy.on_change == "exception":
                raise TableError(
                    f"The column {name!r} of {table.name} would have to widen from {held.name} to "
                    f"{ColumnType.of(wider).name}, and schema.change.behavior is exception."
                )
        if found - large:
            changes.append(SchemaChange.set_option(LARGE_INTEGERS, json.dumps(sorted(large | found))))
        return changes

    def _without_respelled_keys(self, rows: Rows, types: dict[str, ColumnType], dirty: list[pa.Table]) -> Rows:
        """A column that cannot widen takes inferred text only if it reads back the same: "007" is not the key 7."""
        found = []
        for name in rows.flexible & types.keys() & set(rows.data.column_names):
            column = rows.data[name]
            if column.type == pa.string() and pa.types.is_integer(types[name].arrow):
                changed = pc.not_equal(convert(column, types[name].arrow).values.cast(pa.string()), column)
                if len(bad := np.flatnonzero(changed.fill_null(False).to_numpy())):
                    found.append(rows.faults(bad, name, column, f"it would change as a {types[name].name}"))
        dirty += found
        return rows.without(found)

    def _without_long_partitions(self, rows: Rows, dirty: list[pa.Table]) -> Rows:
        found = []
        for name in self._table.paimon.partition_keys:
            column = rows.data[name] if name in rows.data.column_names else None
            if column is None or column.type != pa.string() or not len(rows):
                continue
            lengths = pc.binary_length(column).fill_null(0).to_numpy()
            if 3 * lengths.max() + len(name) > MAX_PARTITION_BYTES:
                escaped = pc.count_substring_regex(column, r"[[:cntrl:][:punct:]]").fill_null(0).to_numpy()
                if len(bad := np.flatnonzero(lengths + 2 * escaped + len(name.encode()) > MAX_PARTITION_BYTES)):
                    found.append(rows.faults(bad, name, column, "it is too long to name a partition"))
        dirty += found
        return rows.without(found)


def _has_large_integers(column: pa.ChunkedArray) -> bool:
    if column.type != pa.int64():
        return False
    bounds = pc.min_max(column).as_py()
    return max(-bounds["min"], bounds["max"]) > _EXACT_IN_DOUBLE


def _fits(column: pa.ChunkedArray, held: ColumnType, wider: pa.DataType) -> bool:
    """Whether a narrower column of the same kind, which someone chose, can stay as it is."""
    same_kind = any(test(held.arrow) and test(wider) for test in (pa.types.is_integer, pa.types.is_decimal))
    if not (same_kind or wider == held.arrow):
        return False
    return replace(held, nullable=True).convert(column, zone="UTC").misfits is None
