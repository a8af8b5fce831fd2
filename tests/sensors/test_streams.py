from datetime import timedelta
from functools import partial

import pytest
from airflow.providers.common.compat.sdk import AirflowSensorTimeout

from airflow_provider_sls.errors import ConfigError, ServiceError
from tests.support.sensing import MODES, finish, stream_sensor
from tests.support.world import HOUR, NOW, T0, TABLE


def look(world, kind, context=None, **arguments):
    """The sensor's value, or None if it would wait. Every mode must say the same, and move no checkpoint."""
    writes = ("UpdateCheckPoint", "ModifyCheckPoint", "CreateConsumerGroup")
    before, answers = [world.service.requests[action] for action in writes], []
    for mode in MODES.values():
        try:
            answers.append(finish(partial(stream_sensor, world, kind, timeout=0, **mode, **arguments), **context or {}))
        except AirflowSensorTimeout:
            answers.append(None)
    assert answers == [answers[0]] * len(MODES)
    assert [world.service.requests[action] for action in writes] == before
    return answers[0]


def test_lag_under_and_over_a_bound(either):
    world, lag = either, partial(look, either, "ShardLag", consumer_group="g")
    world.service.clock.freeze(NOW)
    world.hook.create_consumer_group(*world.address, group="g")
    assert lag(max_lag=0) == {"lag": 0, "shards": {"0": 0, "1": 0}}

    world.put(NOW - HOUR, shard=1)
    assert lag(max_lag=HOUR - 1) is None
    assert lag(max_lag=timedelta(hours=1)) == {"lag": HOUR, "shards": {"0": 0, "1": HOUR}}
    assert lag(max_lag=HOUR, until="over") is None
    assert lag(max_lag="{{ params.most }}", until="over", context={"params": {"most": 60}})["lag"] == HOUR

    world.hook.reset_checkpoints(*world.address, group="g", to="latest")
    world.service.clock.advance(HOUR)
    assert lag(max_lag=0)["lag"] == 0


def test_the_lag_of_a_missing_group_is_an_error(either):
    with pytest.raises(ServiceError, match="typo"):
        look(either, "ShardLag", consumer_group="typo", max_lag=60)


def test_new_data_since_a_time(either):
    world, new = either, partial(look, either, "NewData")
    world.put(T0, shard=1)
    assert new(since=T0)["shards"] == [1]
    assert new(since="2026-03-01 08:00:01", timezone="Asia/Shanghai") is None
    assert new(context={"interval": (T0, T0 + HOUR)})
    assert new(context={"interval": (T0 + 1, T0 + HOUR)}) is None
    assert new(context={"run_after": T0})


def test_a_log_that_arrives_during_a_look_is_not_taken_for_one_after_a_future_time(world):
    world.service.faults.on("GetCursor", lambda: world.put(NOW, shard=0), after=1)
    assert look(world, "NewData", since=NOW + HOUR) is None


def test_new_data_since_a_group(either):
    world, new = either, partial(look, either, "NewData", consumer_group="g")
    assert new() is None
    world.put(T0, shard=0)
    assert new()["shards"] == [0]
    world.hook.create_consumer_group(*world.address, group="g")
    world.hook.reset_checkpoints(*world.address, group="g", to="latest")
    assert new() is None
    world.put(NOW, shard=1)
    assert new()["shards"] == [1]


def test_new_data_since_a_ledger_sees_new_shards_and_ignores_what_precedes_the_floor(either):
    world, new = either, partial(look, either, "NewData", table=TABLE)
    world.put(T0 - HOUR, shard=0)
    world.put(T0, shard=0)
    assert new()["shards"] == [0]
    world.load(T0, T0 + HOUR)
    assert new() is None
    assert new(ledger_name="other")
    world.store.split(1, at=T0 + HOUR + 10)
    world.put(T0 + HOUR + 20, shard=2)
    assert new()["shards"] == [2]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("NewData", {"since": T0, "table": TABLE}, "only one of"),
        ("NewData", {"since": "2026-03-01 08:00:00"}, "since.*no time zone"),
        ("NewData", {"since": T0, "logstore": "a/b"}, "cannot name a logstore"),
        ("ShardLag", {"consumer_group": "g", "max_lag": "5m"}, "max_lag must be"),
        ("ShardLag", {"consumer_group": "g", "max_lag": -1}, "max_lag must be"),
        ("ShardLag", {"consumer_group": "g", "max_lag": 1, "until": "above"}, "until must be"),
    ],
)
def test_a_bad_argument_is_named(world, kind, arguments, message):
    with pytest.raises(ConfigError, match=message):
        look(world, kind, **arguments)
