"""Streaming Parquet files for plain append tables.

pypaimon's own writer holds a whole file's rows in memory for every partition. This one adds row groups to open files,
so files are few and large while memory stays flat.
"""

import uuid
from collections import defaultdict
from contextlib import suppress
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pypaimon.data.timestamp import Timestamp
from pypaimon.manifest.schema.data_file_meta import DataFileMeta
from pypaimon.manifest.schema.simple_stats import SimpleStats
from pypaimon.table.row.generic_row import GenericRow
from pypaimon.utils.file_store_path_factory import canonical_data_file_path
from pypaimon.write.commit_message import CommitMessage

from airflow_provider_sls.engine.sinks.paimon.spool import open_data_file
from airflow_provider_sls.engine.tables import align, compacted, partitioned, weight

MAX_OPEN_FILES = 64
# An open file keeps about a kilobyte in memory for each column of each row group.
MAX_OPEN_CHUNKS = 40_000
ROW_GROUP_BYTES = 16 << 20
SHORT_CHUNK_ROWS = 1000
# Arrow's defaults.
PAGE_BYTES, BATCH_ROWS = 1 << 20, 1024
# Columns of mostly distinct values give up their dictionary early, which is both quicker and smaller.
DICTIONARY_BYTES = 128 << 10

# Options under which a data file is more than its rows. pypaimon's writer knows them.
_SPECIAL_OPTIONS = ("row-tracking.", "data-evolution.", "data-file.external-paths", "variant.", "parquet.", "fields.")


def can_stream(table: Any) -> bool:
    options = table.options
    return (
        not table.primary_keys
        and options.bucket() == -1
        and options.file_format() == "parquet"
        and not options.metadata_stats_enabled()
        and not any(key.startswith(_SPECIAL_OPTIONS) for key in table.table_schema.options)
        and not any(kind in str(field.type) for field in table.fields for kind in ("BLOB", "VARIANT", "VECTOR"))
    )


class ParquetFiles:
    """The files written under one version of a table's schema."""

    def __init__(self, table: Any, schema: pa.Schema) -> None:
        self._table = table
        self._schema = schema
        self._waiting: dict[tuple, list[pa.Table]] = defaultdict(list)
        self._sizes: dict[tuple, float] = defaultdict(float)
        # Partitions wait in slices of the same batches, so memory is surely free only once none waits.
        self.held = 0
        self._open: dict[tuple, _File] = {}
        self._finished: dict[tuple, list[DataFileMeta]] = defaultdict(list)

    def write(self, data: pa.Table) -> None:
        """Take rows whose columns are among the table's."""
        size = weight(data)
        for partition, part in partitioned(data, self._table.partition_keys):
            self._waiting[partition].append(part)
            self._sizes[partition] += size * len(part) / len(data)
            if self._sizes[partition] >= ROW_GROUP_BYTES:
                self._flush(partition)
        self.held = self.held + size if self._waiting else 0

    def relieve(self) -> None:
        """Free most of the memory. The smallest partitions wait on, so that stray late logs make few files."""
        *smaller, _ = sorted(self._waiting, key=self._sizes.__getitem__)
        totals = accumulate(self._sizes[partition] for partition in smaller)
        kept = {partition for partition, total in zip(smaller, totals, strict=True) if total <= self.held / 4}
        for partition in sorted(self._waiting.keys() - kept, key=lambda partition: partition not in self._open):
            self._flush(partition)
        self._waiting |= {partition: [compacted(self._waiting[partition])] for partition in kept}
        self.held = sum(weight(part) for (part,) in self._waiting.values())

    def finish(self) -> list[CommitMessage]:
        for partition in [*self._open, *self._waiting]:
            if partition in self._waiting:
                self._flush(partition)
            if partition in self._open:
                self._close(partition)
        finished, self._finished, self.held = self._finished, defaultdict(list), 0
        return [CommitMessage(partition, 0, files) for partition, files in finished.items()]

    def abort(self) -> None:
        for file in self._open.values():
            with suppress(Exception):
                file.close()
        paths = [file.path for file in self._open.values()]
        for path in paths + [meta.file_path for files in self._finished.values() for meta in files]:
            self._table.file_io.delete_quietly(path)

    def _flush(self, partition: tuple) -> None:
        del self._sizes[partition]
        rows = align(self._waiting.pop(partition), self._schema)
        # Taken out and put back, so that the first entry is the one longest unused.
        file = self._open.pop(partition, None) or _File(self._table, self._schema, partition, rows.nbytes // len(rows))
        self._open[partition] = file
        # The writer pays for each chunk of each column.
        file.write(rows.combine_chunks() if len(rows) < SHORT_CHUNK_ROWS * rows.column(0).num_chunks else rows)
        if file.size >= self._table.options.target_file_size(False):
            self._close(partition)
        while len(self._open) > MAX_OPEN_FILES or sum(each.chunks for each in self._open.values()) > MAX_OPEN_CHUNKS:
            self._close(next(iter(self._open)))

    def _close(self, partition: tuple) -> None:
        self._finished[partition].append(self._open[partition].close())
        del self._open[partition]


class _File:
    def __init__(self, table: Any, schema: pa.Schema, partition: tuple, row_bytes: int) -> None:
        options = table.options
        self._table = table
        self._name = f"{options.data_file_prefix()}{uuid.uuid4()}-0.parquet"
        self.path = canonical_data_file_path(table, partition, 0, self._name)
        self.chunks = 0
        self._rows = 0
        self._stream = open_data_file(table.file_io, self.path)
        compression = options.file_compression().lower()
        self._writer = pq.ParquetWriter(
            self._stream,
            schema,
            compression=compression,
            compression_level=options.file_compression_zstd_level() if compression == "zstd" else None,
            dictionary_pagesize_limit=DICTIONARY_BYTES,
            # Arrow ends a page or a dictionary only between batches, so long rows need short batches.
            write_batch_size=min(PAGE_BYTES // (row_bytes + 1) + 1, BATCH_ROWS),
            # Bounds on free text cost a quarter of the write and rule out next to nothing.
            write_statistics=[field.name for field in schema if pa.types.is_primitive(field.type)],
        )

    @property
    def size(self) -> int:
        return self._stream.tell()

    def write(self, data: pa.Table) -> None:
        self._writer.write_table(data)
        self._rows += data.num_rows
        self.chunks += data.num_columns

    def close(self) -> DataFileMeta:
        with self._stream:
            self._writer.close()
            size = self.size
        return DataFileMeta.create(
            file_name=self._name,
            file_path=self.path,
            file_size=size,
            row_count=self._rows,
            min_key=GenericRow([], []),
            max_key=GenericRow([], []),
            key_stats=SimpleStats.empty_stats(),
            value_stats=SimpleStats.empty_stats(),
            value_stats_cols=[],
            min_sequence_number=0,
            max_sequence_number=0,
            schema_id=self._table.table_schema.id,
            level=0,
            extra_files=[],
            creation_time=Timestamp.now(),
            delete_row_count=0,
            file_source=0,
        )
