"""What is imported often, and by processes that load no logs, stays light."""

import subprocess
import sys

import pytest

AIRFLOW = "from airflow import DAG; from airflow.providers.common.compat.sdk import BaseOperator, BaseHook"
DAG_FILE = (
    "".join(f"from airflow_provider_sls.{name} import *;" for name in ("operators", "sensors", "triggers", "assets"))
    + "SlsToPaimonOperator(task_id='a', project='p', logstore='l', table='d.t')"
)
ENGINE = {"aliyun", "duckdb", "numba", "numpy", "pandas", "pyarrow", "pypaimon", "sqlglot"}


@pytest.mark.parametrize(
    ("before", "code", "heavy"),
    [
        (AIRFLOW, DAG_FILE, ENGINE),
        ("pass", "import airflow_provider_sls.plugin.plugin", {"fastapi", "pyarrow", "pypaimon"}),
        ("pass", "import airflow_provider_sls.testing.fixtures", {*ENGINE, "airflow", "google.protobuf", "volcengine"}),
        ("pass", "import airflow_provider_sls.engine.formats.keys", {"numba"}),
        ("pass", "import airflow_provider_sls.engine.formats.loggroups.dialects", {"numba"}),
    ],
    ids=["a Dag file", "Airflow's plugin", "pytest's plugin", "keys", "dialects"],
)
def test_nothing_heavy_is_loaded(before, code, heavy):
    script = f"import sys; {before}; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert any(name.startswith("airflow_provider_sls.") for name in loaded)
    assert not loaded & heavy
