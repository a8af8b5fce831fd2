"""What a user would write without this package."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.server import LOGSTORE, PROJECT, Served

METADATA = {"__time__": "int64", "__topic__": "string", "__source__": "string", "__tag__:__hostname__": "string"}


def script(served: Served, start: int, stop: int, warehouse: Path, metadata: bool = False) -> Callable[[], int]:
    return lambda: _write(_tables(served, start, stop, metadata), warehouse)


def script_with_metadata(served: Served, start: int, stop: int, warehouse: Path) -> Callable[[], int]:
    return script(served, start, stop, warehouse, metadata=True)


def script_reading(served: Served, start: int, stop: int, warehouse: Path) -> Callable[[], int]:
    return lambda: sum(map(len, _tables(served, start, stop, True)))


def pull_alone(served: Served, start: int, stop: int, warehouse: Path) -> Callable[[], int]:
    """The script's requests."""
    return lambda: sum(page.get_log_count() for page in _sls_replies(served, start, stop))


def write_alone(served: Served, start: int, stop: int, warehouse: Path, key: str | None = None) -> Callable[[], int]:
    """pypaimon's write and commit of rows that are already in Arrow, in batches of 50,000."""
    import pyarrow as pa

    from benchmarks import product

    batches = product.read(served, start, stop, warehouse, metadata=False)
    rows = pa.concat_tables((pa.Table.from_batches([batch]) for batch in batches), promote_options="default")
    tables = [rows.slice(at, 50_000).combine_chunks() for at in range(0, len(rows), 50_000)]
    return lambda: _write(tables, warehouse, key)


def keyed_write_alone(served: Served, start: int, stop: int, warehouse: Path) -> Callable[[], int]:
    return write_alone(served, start, stop, warehouse, "request_id")


def sls_client(served: Served) -> Any:
    from airflow_provider_sls.testing.sdk import log_client

    return log_client(served.endpoint, accessKeyId=served.key_id, accessKey=served.secret)


def _tables(served: Served, start: int, stop: int, metadata: bool) -> Iterator:
    import pyarrow as pa

    partitioned = metadata and served.hours > 1
    schema = pa.schema(dict.fromkeys(served.keys + ["hour"] * partitioned, "string") | (METADATA if metadata else {}))
    for logs in (_sls_pages if served.service == "sls" else _tls_pages)(served, start, stop):
        for log in logs if partitioned else ():
            log["hour"] = time.strftime("%Y-%m-%d-%H", time.gmtime(log["__time__"]))
        yield pa.Table.from_pylist(logs, schema)


def _sls_replies(served: Served, start: int, stop: int) -> Iterator[Any]:
    client = sls_client(served)
    for shard in client.list_shards(PROJECT, LOGSTORE).get_shards_info():
        yield from client.pull_log(PROJECT, LOGSTORE, shard["shardID"], start, stop)


def _sls_pages(served: Served, start: int, stop: int) -> Iterator[list[dict]]:
    return (page.get_flatten_logs_json() for page in _sls_replies(served, start, stop))


def _tls_pages(served: Served, start: int, stop: int) -> Iterator[list[dict]]:
    from volcengine.tls import tls_requests as calls
    from volcengine.tls.TLSService import TLSService

    logging.disable(logging.INFO)  # The SDK would print into the table of results.
    client, topic = TLSService(served.endpoint, served.key_id, served.secret, served.region), served.topic_id
    client.reset_access_key_token(served.key_id, served.secret)
    for shard in client.describe_shards(calls.DescribeShardsRequest(topic, page_size=100)).shards:
        cursor, end = (
            client.describe_cursor(calls.DescribeCursorRequest(topic, shard.shard_id, str(at))).cursor
            for at in (start, stop)
        )
        while cursor != end:
            page = client.consume_logs(calls.ConsumeLogsRequest(topic, shard.shard_id, cursor, end, 1000, "lz4"))
            cursor = page.x_tls_cursor
            yield [
                {"__time__": log.time, "__source__": group.source, "__topic__": group.filename}
                | {f"__tag__:{tag.key}": tag.value for tag in group.log_tags}
                | {content.key: content.value for content in log.contents}
                for group in page.pb_message.log_groups
                for log in group.logs
            ]


def _write(tables: Iterable, warehouse: Path, key: str | None = None) -> int:
    from pypaimon import CatalogFactory, Schema

    catalog = CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    builder = writer = None
    for table in tables:
        if not builder:
            partitions = ["hour"] if "hour" in table.column_names else []
            keyed = ([key], {"bucket": "4"}) if key else ()
            catalog.create_table("db.t", Schema.from_pyarrow_schema(table.schema, partitions, *keyed), True)
            builder = catalog.get_table("db.t").new_batch_write_builder()
            writer = builder.new_write()
        writer.write_arrow(table)
    builder.new_commit().commit(writer.prepare_commit())
    return catalog.get_table("db.t").snapshot_manager().get_latest_snapshot().total_record_count
