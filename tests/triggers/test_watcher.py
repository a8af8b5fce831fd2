import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_0_PLUS

from airflow_provider_sls.assets import new_logs
from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.triggers import NewLogsTrigger
from tests.support.sensing import rebuilt
from tests.support.world import NOW, T0

airflow_3 = pytest.mark.skipif(not AIRFLOW_V_3_0_PLUS, reason="watchers need Airflow 3")


class Store(dict):
    def __bool__(self):
        return True

    async def aget(self, key):
        return self.get(key)

    async def aset(self, key, value):
        self[key] = value


@asynccontextmanager
async def watching(world, store=None):
    """Yields a function that moves the clock, lets the watcher look a few times, and returns its new events."""
    trigger, events = rebuilt(NewLogsTrigger(world.uri, poke_interval=0.01)), []
    trigger.asset_state_store = store

    async def collect():
        async for event in trigger.run():
            events.append(event.payload["shards"])

    def looks():
        return world.service.requests["ListShards"] + world.service.requests["DescribeShards"]

    async def after(seconds):
        world.service.clock.advance(seconds)
        enough = looks() + 5
        while looks() < enough:
            assert not running.done()
            await asyncio.sleep(0.01)
        return [events.pop(0) for _ in list(events)]

    running = asyncio.ensure_future(collect())
    yield after
    running.cancel()


@airflow_3
def test_it_fires_once_for_new_logs_when_they_have_settled(either):
    world = either
    world.service.clock.freeze(NOW)
    world.put(T0)

    async def scenario():
        async with watching(world) as after:
            assert await after(0) == await after(60) == []
            world.put(NOW + 60, shard=1)
            assert await after(1) == []
            assert await after(60) == [[1]]
            assert await after(60) == []
            world.store.split(0)
            world.put(NOW + 181, shard=3)
            assert await after(60) == [[3]]

    asyncio.run(scenario())


@airflow_3
def test_a_restart_announces_what_it_missed_and_repeats_nothing(world):
    store, world.uri = Store(), "sls://shop/access"
    world.service.clock.freeze(NOW)

    async def session():
        async with watching(world, store) as after:
            return await after(0) + await after(60)

    assert asyncio.run(session()) == []
    world.put(NOW + 60, shard=0)
    world.service.clock.advance(600)
    assert asyncio.run(session()) == [[0]]
    assert asyncio.run(session()) == []


@airflow_3
def test_it_keeps_its_place_through_errors(world):
    service, world.uri = world.service, "sls://shop/access"
    service.clock.freeze(NOW)

    async def scenario():
        async with watching(world) as after:
            await after(0)
            service.add_credentials(service.access_key_id, service.access_key_secret, deny=["GetCursor"])
            world.put(NOW, shard=0)
            assert await after(60) == []
            service.add_credentials(service.access_key_id, service.access_key_secret)
            assert await after(0) == [[0]]

    asyncio.run(scenario())


@airflow_3
def test_it_does_not_announce_logs_that_a_run_would_stop_short_of(world):
    ahead, world.uri = int(time.time()) + 600, "sls://shop/access"
    world.service.clock.freeze(ahead)

    async def scenario():
        async with watching(world) as after:
            await after(0)
            world.put(ahead)
            assert await after(60) == []

    asyncio.run(scenario())


@pytest.mark.skipif(AIRFLOW_V_3_0_PLUS, reason="about Airflow 2")
@pytest.mark.parametrize("make", [new_logs, NewLogsTrigger])
def test_airflow_2_is_told_what_to_use_instead(make):
    with pytest.raises(ConfigError, match=r"needs Airflow 3.*SlsNewDataSensor"):
        make("sls://shop/access")
