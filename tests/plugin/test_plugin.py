from types import SimpleNamespace

from airflow_provider_sls.plugin.links import LedgerLink


def test_the_link_keeps_airflows_path_and_quotes_the_ids(monkeypatch):
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://example.com/team/airflow/")
    link = LedgerLink().get_link(None, ti_key=SimpleNamespace(dag_id="日志", task_id="all.load"))
    assert link == "/team/airflow/sls/?dag_id=%E6%97%A5%E5%BF%97&task_id=all.load"
