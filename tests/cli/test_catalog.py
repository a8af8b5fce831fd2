import json

import pytest
from typer.testing import CliRunner

from airflow_provider_sls.cli.main import app
from airflow_provider_sls.cli.streams import VARIABLES
from airflow_provider_sls.errors import ConfigError, ServiceError
from tests.support.tls import job_file
from tests.support.world import NOW


@pytest.fixture
def world(either, monkeypatch):
    for name in (*VARIABLES["sls"], *VARIABLES["tls"]):
        monkeypatch.delenv(name, raising=False)
    either.service.clock.freeze()
    either.service.clock.set(NOW)
    either.store.put([{"status": "200", "\x1b[2J": "[bold]"}], at=NOW - 90, shard=0, tags={"host": "a"})
    return either


def text(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def answer(*arguments):
    return json.loads(text(*arguments, "--json"))


def test_listing_leads_from_the_service_to_a_stream(world):
    (project,) = answer("list", f"{world.store.service}://")
    assert project["name"] == "shop"
    assert answer("list", project["uri"]) == answer("list", job_file(world)) == [{"name": "access", "uri": world.uri}]
    assert world.uri in text("list", project["uri"])


def test_a_connection_a_job_file_and_an_endpoint_reach_the_same_logs(world, monkeypatch):
    service, kind = world.service, world.store.service
    direct = (world.uri, "--endpoint", service.endpoint, "--region", service.region)
    with pytest.raises(ConfigError, match=VARIABLES[kind][1]):
        text("peek", *direct)
    monkeypatch.setenv(VARIABLES[kind][0], service.access_key_id)
    monkeypatch.setenv(VARIABLES[kind][1], service.access_key_secret)
    for target in [(world.uri,), (world.uri, "--connection", f"{kind}_default"), (job_file(world),), direct]:
        row = answer("peek", *target)
        assert (row["status"], row["__tag__"]) == ("200", {"host": "a"})


def test_describe_and_peek_send_no_control_character_to_the_terminal(world):
    assert {"column": "status", "type": "STRING"} in answer("describe", world.uri)
    for command in ("describe", "peek"):
        shown = text(command, world.uri)
        assert "status" in shown
        assert "\x1b[2J" not in shown


def test_groups_are_listed_measured_and_reset(world):
    with pytest.raises(ServiceError, match="create it"):
        text("groups", "reset", world.uri, "etl", "--to", "latest")
    world.hook.create_consumer_group(*world.address, group="etl")
    assert answer("groups", "list", world.uri) == [
        {"source": world.uri, "group": "etl", "timeout": 60, "ordered": False}
    ]

    def lag(*arguments):
        return [row["lag_seconds"] for row in answer("groups", *arguments)]

    assert lag("lag", world.uri, "etl") == [90, 0]
    assert lag("reset", job_file(world, consumerGroup="etl"), "--to", "latest") == [0, 0]
    assert lag("reset", world.uri, "etl", "--to", "2026-03-02 07:58:00", "--timezone", "+08:00") == [90, 0]
    assert world.hook.get_checkpoints(*world.address, group="etl")[0] in text("groups", "lag", world.uri, "etl")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("peek", "shop/access"), "sls://project/logstore"),
        (("peek", "sls://shop"), "sls://project/logstore"),
        (("list", "sls://shop/access"), "sls://project"),
        (("list", "sls://", "--connection", "a", "--endpoint", "http://127.0.0.1"), "one of the two"),
        (("groups", "lag", "sls://shop/access"), "Name the consumer group"),
        (("groups", "reset", "sls://shop/access", "g", "--to", "2026-03-01 08:00:00"), "--timezone"),
    ],
)
@pytest.mark.usefixtures("log_service")
def test_a_mistake_says_what_to_write(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        text(*arguments)
