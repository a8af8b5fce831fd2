from datetime import timedelta

import pytest

from airflow_provider_sls.errors import ConfigError, SlsProviderError
from airflow_provider_sls.operators import LagCheckOperator
from tests.support.dags import execute
from tests.support.sensing import address
from tests.support.world import DAY, HOUR, NOW, T0, TABLE


def check(world, **arguments):
    return execute(LagCheckOperator(task_id="check", **address(world), **arguments))


def test_the_lag_of_a_ledger_and_of_a_group(either):
    world = either
    world.service.clock.freeze(NOW)
    world.put(T0, shard=0)
    with pytest.raises(SlsProviderError, match="ever loaded"):
        check(world, table=TABLE, max_lag=10 * DAY)
    world.load(T0, T0 + HOUR)
    assert check(world, table=TABLE, max_lag=0)["lag"] == 0

    world.put(NOW - 600, shard=1)
    assert check(world, table=TABLE, max_lag=timedelta(minutes=10)) == {"lag": 600, "shards": {"0": 0, "1": 600}}
    with pytest.raises(SlsProviderError, match=r"table logs\.access is 600 s behind"):
        check(world, table=TABLE, max_lag=599)

    world.hook.create_consumer_group(*world.address, group="g")
    with pytest.raises(SlsProviderError, match=r"^The group 'g' is 86,400 s behind [^ ]+ the bound is 600 s\.$"):
        check(world, table=TABLE, consumer_group="g", max_lag=600)
    assert world.hook.get_checkpoints(*world.address, group="g") == {}


def test_a_hole_fails_it_from_shortly_before_it_expires_until_it_is_settled(world):
    world.fill(stop=T0 + 3 * HOUR, step=1800)
    world.load(T0, T0 + HOUR)
    world.load(T0 + 2 * HOUR, T0 + 3 * HOUR)
    assert check(world, table=TABLE, max_lag=0)
    world.service.clock.set(T0 + 29 * DAY + 2 * HOUR)
    with pytest.raises(SlsProviderError, match=r"lacks \[2026-03-01T01:00:00Z, 2026-03-01T02:00:00Z\).*expires soon"):
        check(world, table=TABLE, max_lag=0)
    assert check(world, table=TABLE, max_lag=0, expiry_margin=HOUR)
    world.service.clock.advance(2 * DAY)
    with pytest.raises(SlsProviderError, match="has expired"):
        check(world, table=TABLE, max_lag=0)
    world.load(T0, T0 + 3 * HOUR, on_expired="skip")
    assert check(world, table=TABLE, max_lag=0)


def test_the_time_between_an_old_backfill_and_the_floor_is_no_hole(world):
    world.load(T0, T0 + HOUR)
    world.load(T0 - 28 * DAY, T0 - 27 * DAY)
    world.service.clock.advance(5 * DAY)
    assert check(world, table=TABLE, max_lag=0)


def test_unread_logs_about_to_expire_fail_it_whatever_the_bound(world):
    world.store.ttl_days = 1
    world.load(NOW - HOUR, NOW - 600)
    world.put(NOW - 60)
    assert check(world, table=TABLE, max_lag=2 * DAY)
    world.service.clock.advance(19 * HOUR)
    with pytest.raises(SlsProviderError, match="expire soon"):
        check(world, table=TABLE, max_lag=2 * DAY)


@pytest.mark.parametrize(
    "arguments", [{"table": TABLE}, {"logstore": "a", "table": TABLE}, {"project": "p", "logstore": "a"}]
)
def test_it_needs_a_stream_and_a_reader(arguments):
    with pytest.raises(ConfigError):
        LagCheckOperator(task_id="check", max_lag=1, **arguments)
