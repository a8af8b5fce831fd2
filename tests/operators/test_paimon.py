import json
import os
import signal
import threading
import time
from datetime import timedelta

import pytest
from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_0_PLUS

from airflow_provider_sls.errors import ServiceError, StoppedError
from airflow_provider_sls.operators import SlsToPaimonOperator, Tuning
from tests.support.dags import ROOT, execute
from tests.support.lake import data_files, read_table
from tests.support.world import HOUR, SMALL_STEPS, T0, TABLE


def task(**arguments):
    defaults = {"project": "shop", "logstore": "access", "table": TABLE, "start": T0, "stop": T0 + HOUR}
    return SlsToPaimonOperator(task_id="load", **defaults | arguments)


def test_the_example_dag_under_airflow_twice(log_service, paimon_warehouse, dag_file):
    last_hour = time.time() // HOUR * HOUR - HOUR
    store = log_service.create_logstore("demo", "access")
    for number in range(20):
        store.put([{"id": str(number)}], at=last_hour + number)
    dag = dag_file(ROOT / "dags/sls_to_paimon.py")
    for rows in (20, 0):
        run = dag.test()
        assert run.state == "success"
        assert run.get_task_instance("load").xcom_pull("load")["rows"] == rows
    assert sorted(map(int, read_table(paimon_warehouse, "logs.access")["id"].to_pylist())) == list(range(20))


@pytest.mark.skipif(not AIRFLOW_V_3_0_PLUS, reason="Airflow 2's dag.test() lets a timeout escape, and never retries it")
def test_a_timeout_fails_the_try_and_the_retry_resumes(world, dag_file):
    world.fill(step=30)
    dag = dag_file(f"""
from datetime import timedelta
from airflow import DAG
from airflow_provider_sls.operators import SlsToPaimonOperator, Tuning

with DAG("slow", schedule=None, params={{"table": "{TABLE}"}}) as dag:
    SlsToPaimonOperator(
        task_id="load", project="shop", logstore="access", table="{{{{ params.table }}}}", start={T0}, stop={T0 + HOUR},
        tuning=Tuning(page_size=10, readers=1, commit_seconds=0),
        execution_timeout=timedelta(seconds=6), retries=1, retry_delay=timedelta(0),
    )
""")
    hang = threading.Event()
    world.service.faults.on("PullLogs", lambda: hang.wait(60), after=4)
    try:
        run = dag.test()
    finally:
        hang.set()
    instance = run.get_task_instance("load")
    assert (run.state, instance.try_number) == ("success", 2)
    assert run.end_date - run.start_date < timedelta(seconds=55)
    assert 0 < instance.xcom_pull("load")["rows"] < world.received().total()
    world.assert_exact()


@pytest.mark.parametrize("during", ["GetLogStore", "ListShards", "PullLogs"])
def test_sigterm_fails_the_task_even_while_a_call_hangs(world, during):
    world.fill()
    operator, hang = task(), threading.Event()
    world.service.faults.on(during, lambda: (os.kill(os.getpid(), signal.SIGTERM), hang.wait(60)))
    # As Airflow 3 does it: the handler calls on_kill and raises nothing.
    previous = signal.signal(signal.SIGTERM, lambda *_: operator.on_kill())
    try:
        with pytest.raises(StoppedError):
            execute(operator)
    finally:
        signal.signal(signal.SIGTERM, previous)
        hang.set()
    assert not data_files(world.warehouse, TABLE)
    execute(task())
    world.assert_exact()


def test_query_and_processor_filter_on_the_server(world):
    world.fill(stop=T0 + 600, level="error")
    world.fill(T0 + 600, level="info")
    world.service.add_processor("shop", "infos", "* | where level = 'info'")
    execute(task(query="* | where level = '{{ params.level }}'", table="logs.errors"), params={"level": "error"})
    execute(task(query="* | where level = 'error'", processor="infos", table="logs.infos"))
    assert world.landed("logs.errors") == world.received((T0, T0 + 600))
    assert world.landed("logs.infos") == world.received((T0 + 600, T0 + HOUR))


def test_a_load_goes_through_every_passing_fault(world):
    world.fill()
    kinds = ("throttle", "server_error", "disconnect", "lost_reply", "cut_body")
    world.service.faults.random(0.15, kinds=kinds)
    execute(task(tuning=SMALL_STEPS))
    world.assert_exact()
    assert set(world.service.faults.fired) == set(kinds)


def test_a_denied_pull_fails_at_once_and_leaks_no_secret(world, monkeypatch, caplog):
    world.fill()
    world.service.add_credentials("reader", "hunter2-secret", token="sts-token-77", deny=["PullLogs"])
    monkeypatch.setenv("AIRFLOW_CONN_SLS_DEFAULT", world.service.sls_connection("reader"))
    with pytest.raises(ServiceError, match=r"PullLogs.*Unauthorized.*request id \w+") as error:
        execute(task(tuning=Tuning(readers=1)))
    assert world.service.requests["PullLogs"] == 1
    assert not {"hunter2-secret", "sts-token-77"} & set(f"{error.value} {caplog.text}".split())


def test_the_result_is_small_json_however_many_partitions(world):
    world.store.put([{"id": str(n)} for n in range(150)], at=T0, time=[T0 - n * HOUR for n in range(150)])
    result = execute(task(partition_by="hour", table_options={"deletion-vectors.enabled": True}))
    assert (result["partition_count"], len(result["partitions"])) == (150, 100)
    assert len(json.dumps(result)) < 5000
