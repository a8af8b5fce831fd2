"""Creating a table that can take rows exactly once, and checking that an existing one can."""

import logging
from collections.abc import Mapping, Sequence

import pyarrow as pa

from airflow_provider_sls.engine import columns
from airflow_provider_sls.engine.shaping.rows import Rows
from airflow_provider_sls.engine.sinks.paimon import provenance
from airflow_provider_sls.engine.sinks.paimon.layout import Layout, check_options
from airflow_provider_sls.engine.sinks.paimon.partitions import ZONE_OPTION
from airflow_provider_sls.engine.sinks.paimon.table import LakeTable
from airflow_provider_sls.errors import ConfigError, TableError

log = logging.getLogger(__name__)

ORDER = pa.schema((name, pa.int64()) for name in columns.ORDER)

DEFAULT_BUCKETS = 4
SEQUENCE_FIELD = "sequence.field"
ROW_KIND_FIELD = "rowkind.field"
_MERGE_ON_READ = "deletion-vectors.merge-on-read"


def create(table: LakeTable, layout: Layout, rows: Rows) -> None:
    """Create the table for some rows, of which only the columns and keys count."""
    fields = {field.name: field for field in rows.data.schema if not pa.types.is_null(field.type)}
    partition_keys = layout.partitioning(table.name, rows.partition_keys)
    # As in Flink CDC, and because Paimon needs it, the key includes the partition.
    primary_keys = list(dict.fromkeys([*rows.primary_keys, *partition_keys])) if rows.primary_keys else []
    for key in [key for key in (*partition_keys, *primary_keys) if key not in {*fields, *layout.time_keys}]:
        if not rows.open:
            raise ConfigError(f"The key {key!r} of {table.name} is not among its columns: {', '.join(fields)}.")
        # The first logs merely lack it.
        fields[key] = pa.field(key, pa.string())
    options = {**layout.options, **rows.options}
    ours = [*provenance.FIELDS]
    if primary_keys:
        ours = [] if SEQUENCE_FIELD in options else [*ORDER]
        options = {"bucket": str(DEFAULT_BUCKETS), **_keyed_options(options), **options}
        if rows.kinds is not None and ROW_KIND_FIELD not in options:
            ours.append(pa.field(columns.ROW_KIND, pa.string()))
            options[ROW_KIND_FIELD] = columns.ROW_KIND
    elif options.get("bucket", "-1") != "-1" and "bucket-key" not in options:
        raise ConfigError(f"{table.name} has buckets but no key. Set the option bucket-key, or remove bucket.")
    if layout.time_keys:
        options[ZONE_OPTION] = layout.zone or "UTC"
        ours += [pa.field(key, pa.string()) for key in layout.time_keys]
    _check_options(table.name, primary_keys, options)
    for name in filter(None, options.get(SEQUENCE_FIELD, "").split(",")):
        if name.strip() not in {*fields, *columns.ORDER}:
            raise ConfigError(f"The {SEQUENCE_FIELD} {name!r} of {table.name} is not among its columns.")
    table.create(pa.schema([*fields.values(), *ours]), rows.declared, partition_keys, primary_keys, options)


def adopt(table: LakeTable, layout: Layout, rows: Rows | None) -> None:
    """Refuse a table that differs from what the job asks for, or in which rows could be lost or stay unseen."""
    paimon = table.paimon
    _check_options(table.name, paimon.primary_keys, table.options)
    partition_keys = list(paimon.partition_keys)
    asked = layout.partitioning(table.name, () if rows is None else rows.partition_keys)
    if asked and asked != partition_keys:
        raise TableError(
            f"{table.name} is partitioned by {', '.join(partition_keys) or 'nothing'}, not by {', '.join(asked)}. "
            "Leave the partitioning out of the job, or use a new table."
        )
    zone = table.options.get(ZONE_OPTION, layout.zone)
    if layout.time_keys and zone != layout.zone:
        raise TableError(
            f"{table.name} is partitioned in the zone {zone}, not {layout.zone}. Set timezone to {zone!r}."
        )
    if rows is not None and rows.primary_keys and {*rows.primary_keys, *partition_keys} != set(paimon.primary_keys):
        raise TableError(
            f"The primary key of {table.name} is ({', '.join(paimon.primary_keys)}), not "
            f"({', '.join(rows.primary_keys)}). A key cannot change; use a new table."
        )
    for key, value in _keyed_options(table.options).items() if paimon.primary_keys else ():
        log.warning("Setting %s=%s on %s, so that the later log wins and is seen.", key, value, table.name)
        if key == SEQUENCE_FIELD:
            table.add_columns(ORDER, {})
        table.set_option(key, value)


def _keyed_options(options: Mapping[str, str]) -> dict[str, str]:
    """What a keyed table still lacks."""
    wanted = {SEQUENCE_FIELD: ",".join(columns.ORDER)}
    if options.get("deletion-vectors.enabled", "").lower() == "true":
        # Otherwise new rows stay unseen until something compacts the table.
        wanted[_MERGE_ON_READ] = "true"
    return {key: value for key, value in wanted.items() if key not in options}


def _check_options(name: str, primary_keys: Sequence[str], options: Mapping[str, str]) -> None:
    check_options(options)
    if not primary_keys:
        return
    if not options.get("bucket", "").isdecimal() or not int(options["bucket"]):
        raise TableError(
            f"{name} has a primary key and bucket={options.get('bucket', '-1')}, where two runs can store a key twice "
            "or leave rows unseen. Use a table with a fixed number of buckets, such as bucket=4."
        )
    if options.get("merge-engine", "").lower() == "first-row":
        raise TableError(f"Rows of {name} would stay unseen under merge-engine=first-row. Use another merge engine.")
