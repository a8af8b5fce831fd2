"""Kafka to Paimon, against the script that one would write without us. Both keep the messages' own fields only."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from benchmarks import product
from benchmarks.measure import PAIRED, Table, measure, paired
from benchmarks.messages import FORMATS, messages
from benchmarks.server import Served, serving


def suite(logs: int) -> Table:
    yield PAIRED
    for case in FORMATS:
        with serving(case, logs // 4, "kafka") as served:
            yield paired(case, measure(product.cli, served, 3).rate, measure(script, served).rate)


def script(served: Served, start: int, stop: int, warehouse: Path) -> Callable[[], int]:
    return lambda: _load(served.shape, served.endpoint, served.topic(start), warehouse)


def _load(case: str, brokers: str, topic: str, warehouse: Path) -> int:
    """`json.loads`, `from_pylist` and pypaimon. It keeps no ledger, and an update only writes its new row."""
    import pyarrow as pa
    from pypaimon import CatalogFactory, Schema

    catalog = CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    schema = pa.Table.from_pylist(_rows(case, [json.loads(next(messages(case, 1)))])).schema
    keyed = {} if case == "json" else {"primary_keys": ["id"], "options": {"bucket": "4"}}
    schema = schema.set(0, schema.field("id").with_nullable(not keyed))
    catalog.create_table("db.t", Schema.from_pyarrow_schema(schema, **keyed), False)
    builder = catalog.get_table("db.t").new_batch_write_builder()
    write, count = builder.new_write(), 0
    for values in _consume(brokers, topic):
        write.write_arrow(pa.Table.from_pylist(_rows(case, [json.loads(value) for value in values]), schema))
        count += len(values)
    builder.new_commit().commit(write.prepare_commit())
    return count


def _consume(brokers: str, topic: str) -> Iterator[list[Any]]:
    settings = {"enable.partition.eof": True, "fetch.queue.backoff.ms": 5, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "script", **settings})
    unfinished = len(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, number, 0) for number in range(unfinished)])
    while unfinished:
        polled = consumer.consume(10_000, 0.2)
        values = [message.value() for message in polled if not message.error()]
        unfinished -= len(polled) - len(values)
        if values:
            yield values
    consumer.close()


def _rows(case: str, parsed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if case == "canal-json":
        return [row for message in parsed for row in message["data"]]
    return parsed if case == "json" else [message["after"] for message in parsed]
