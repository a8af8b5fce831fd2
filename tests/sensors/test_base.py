"""Each way that a sensor can end, in each mode."""

import pytest
from airflow.providers.common.compat.sdk import AirflowSensorTimeout, AirflowSkipException, TaskDeferred

from airflow_provider_sls.errors import ServiceError
from tests.support.dags import execute
from tests.support.sensing import MODES, finish, stream_sensor
from tests.support.world import NOW, T0


@pytest.fixture(params=MODES)
def wait(request, world):
    """Waits for a log since T0."""
    defaults = {"since": T0, "poke_interval": 0.02, "timeout": 60, **MODES[request.param]}
    return lambda **options: finish(lambda: stream_sensor(world, "NewData", **defaults | options))


def test_it_ends_with_the_same_value_once_the_condition_holds(world, wait):
    world.service.faults.on("ListShards", lambda: world.put(NOW, shard=1), after=3)
    assert wait() == {"source": "sls://shop/access", "shards": [1]}
    assert world.service.requests["ListShards"] == 4


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, AirflowSensorTimeout),
        ({"soft_fail": True}, AirflowSkipException),
        ({"never_fail": True}, AirflowSensorTimeout),
    ],
)
def test_a_timeout(wait, options, outcome):
    with pytest.raises(outcome):
        wait(timeout=0.1, **options)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, ServiceError),
        ({"soft_fail": True}, ServiceError),
        ({"never_fail": True}, AirflowSkipException),
        ({"silent_fail": True, "timeout": 0.3}, AirflowSensorTimeout),
    ],
)
def test_an_error_on_a_later_look(world, wait, options, outcome):
    world.service.faults.on("ListShards", lambda: world.service.delete(world.store), after=1)
    with pytest.raises(outcome):
        wait(**options)


def test_silent_fail_outlasts_a_logstore_that_is_not_there_yet(world, wait):
    def create():
        world.service.create_logstore("shop", "later").put([{"id": "a"}], shard=0)

    world.service.faults.on("ListShards", create, after=2)
    assert wait(logstore="later", silent_fail=True)["shards"] == [0]


def test_deferring_follows_airflows_setting_and_is_skipped_when_the_condition_holds(world, monkeypatch):
    monkeypatch.setenv("AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE", "true")
    assert not stream_sensor(world, "NewData", deferrable=False).deferrable
    with pytest.raises(TaskDeferred):
        execute(stream_sensor(world, "NewData", since=T0))
    world.put(T0, shard=0)
    assert execute(stream_sensor(world, "NewData", since=T0))["shards"] == [0]
