"""The TLS operator, and what both services' operators take: several streams and a consumer group."""

from collections import Counter

import pytest

from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.operators import ConsumerGroup, SlsToPaimonOperator, TlsToPaimonOperator
from tests.support.dags import execute
from tests.support.tls import TlsWorld
from tests.support.world import HOUR, T0, TABLE


def test_a_task_of_three_arguments_keeps_everything(log_service, paimon_warehouse):
    world = TlsWorld(log_service, paimon_warehouse)
    world.store.put([{"id": "a"}], at=T0, time=T0 * 1000 + 5, source="10.0.0.1", topic="a.log", tags={"k": "v"})
    task = TlsToPaimonOperator(task_id="load", topic_id=world.store.topic_id, table=TABLE)
    assert execute(task, (T0, T0 + HOUR))["rows"] == 1
    (row,) = world.rows()
    assert (row["__timestamp__"], row["__time_ns_part__"], row["__source__"]) == (T0, 5_000_000, "10.0.0.1")
    assert dict(row["__tag__"]) == {"k": "v", "__path__": "a.log"}
    assert "__origin__" not in row


@pytest.mark.parametrize("service", ["sls", "tls"])
def test_several_streams_by_pattern_and_by_list(world, service):
    names = ("web-a", "web-b", "old-web-c")
    if service == "sls":
        stores = {f"shop/{name}": world.service.create_logstore("shop", name) for name in names}
        operator, pattern, listed = SlsToPaimonOperator, "logstore_pattern", {"logstore": list(names)}
    else:
        stores = {each.topic_id: each for each in (world.service.create_topic(name, "shop") for name in names)}
        operator, pattern, listed = TlsToPaimonOperator, "topic_pattern", {"topic_id": list(stores)}
    for origin, store in stores.items():
        store.put([{"id": origin}], at=T0)

    def load(**streams):
        execute(operator(task_id="load", project="shop", table=TABLE, consumer_group="g", **streams), (T0, T0 + HOUR))
        return Counter((row["id"], row["__origin__"]) for row in world.rows())

    assert load(**{pattern: "web-.*"}) == {(origin, origin): 1 for origin in list(stores)[:2]}
    assert load(**listed) == {(origin, origin): 1 for origin in stores}
    with pytest.raises(ConfigError, match=r"matches 'web'.*web-a"):
        load(**{pattern: "web"})
    with pytest.raises(ConfigError, match="one of the two"):
        load(**listed, **{pattern: "web-.*"})


def test_the_group_is_templated_and_its_fallback_read_in_the_tasks_zone(either):
    world = either
    world.fill()
    options = {
        "task_id": "load",
        "table": TABLE,
        "start": "consumer_group",
        "timezone": "Asia/Shanghai",
        "consumer_group": ConsumerGroup("{{ params.group }}", fallback="{{ params.day }} 08:30:00"),
    }
    if world.store.service == "sls":
        task = SlsToPaimonOperator(project="shop", logstore="access", **options)
    else:
        task = TlsToPaimonOperator(topic_id=world.store.topic_id, **options)
    execute(task, (T0, T0 + HOUR), params={"group": "etl", "day": "2026-03-01"})
    world.assert_exact((T0 + 1800, T0 + HOUR))
    assert world.hook.get_lag(*world.address, group="etl") == {0: 0, 1: 0}
