import http.client
import json
import os
import signal
import subprocess
import sys
import time

import pytest
import typer
from typer.testing import CliRunner

from airflow_provider_sls.cli.serve import serve
from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.testing import LocalLogService, samples
from tests.support.vendors import Login, Logstore, Topic, numbered, store_of


def test_the_clock_ticks_after_a_set_unless_frozen():
    clock = LocalLogService().clock
    clock.set(1000)
    time.sleep(0.01)
    assert 1000 < clock.now() < 1100
    clock.freeze(2000)
    clock.advance(5)
    assert clock.now() == 2005
    clock.resume()
    time.sleep(0.01)
    assert 2005 < clock.now() < 2100


def test_a_restart_keeps_the_port_and_the_data(service):
    stream = service.create_topic("logs")
    stream.put(numbered(1))
    store = store_of(service, stream)
    store.shards()
    service.stop()
    with pytest.raises(Exception, match="Connection"):
        store.shards()
    service.start()
    assert store.read(0) == numbered(1)


def test_a_port_in_use_is_named(service):
    with pytest.raises(ConfigError, match=str(service.port)):
        LocalLogService(service.port).start()


def test_one_connection_serves_both_protocols_and_their_errors(service):
    connection = http.client.HTTPConnection("127.0.0.1", service.port)
    sockets, answers = set(), []
    for path in ("/logstores", "/DescribeShards", "/nothing", "/Nothing"):
        connection.request("GET", path)
        sockets.add(connection.sock)
        reply = connection.getresponse()
        answers.append((reply.status, next(iter(json.load(reply).items()))))
    connection.close()
    assert len(sockets) == 1
    assert answers == [
        (401, ("errorCode", "Unauthorized")),
        (403, ("ErrorCode", "InvalidAccessKeyId")),
        (400, ("errorCode", "ParameterInvalid")),
        (400, ("ErrorCode", "BadRequest")),
    ]


def test_the_host_header_may_have_a_port(service):
    service.create_logstore("p", "logs", metricstore=True)
    client = service.sls_client(auth_version="v4")
    client._logHost = f"127.0.0.1:{service.port}"
    assert client.get_logstore("p", "logs").telemetry_type == "Metrics"
    assert client.list_project().get_total() == 1


def test_the_fixtures_set_connections(log_service, paimon_warehouse):
    sls, tls, paimon = (json.loads(os.environ[f"AIRFLOW_CONN_{name}_DEFAULT"]) for name in ("SLS", "TLS", "PAIMON"))
    login = Login(sls["host"], sls["login"], sls["password"], sls["extra"]["region"])
    log_service.create_logstore("p", "logs", ttl_days=3)
    assert Logstore(login, "p", "logs", auth_version="v4").ttl() == 3
    assert (sls["conn_type"], tls) == ("sls", sls | {"conn_type": "tls"})
    assert paimon == {"conn_type": "paimon", "extra": {"warehouse": str(paimon_warehouse)}}
    assert paimon_warehouse.is_dir()


def test_samples_are_seeded_and_fill_their_window(service, now):
    logs = list(samples.access_logs(250, seed=1))
    assert logs != list(samples.access_logs(250, seed=2))
    stream = service.create_logstore("p", "logs")
    samples.fill(stream, 250, now - 100, now, seed=1)
    assert [log.contents for log in stream.logs(now - 100, now)] == logs
    assert len(stream.logs(now - 50, now)) == 50


def test_serve_runs_until_terminated():
    code = "import typer; from airflow_provider_sls.cli.serve import serve; typer.run(serve)"
    options = ["--port", "0", "--logstore", "a/b", "--topic", "c/d", "--shards", "1", "--logs", "150"]
    with subprocess.Popen([sys.executable, "-c", code, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = dict(process.stdout.readline().strip().split(":", 1) for _ in range(6))
            login = Login(*(printed[name].strip() for name in ("Endpoint", "Key id", "Secret", "Region")))
            topic_id = printed["Topic"].split()[3].rstrip(",")
            assert len(Logstore(login, "a", "b").read(0)) == len(Topic(login, "", topic_id).read(0)) == 150
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_serve_explains_a_bad_name():
    app = typer.Typer()
    app.command()(serve)
    result = CliRunner().invoke(app, ["--logstore", "access"])
    assert result.exit_code == 2
    assert "PROJECT/NAME" in result.output
