"""Whole processes, from start to exit."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import product
from benchmarks.measure import Table
from benchmarks.server import serving


def suite(logs: int) -> Table:
    yield "Run", "Seconds"
    command = [str(Path(sys.executable).with_name("airflow-sls")), "run"]
    with serving("access", 2000) as served, tempfile.TemporaryDirectory() as directory:
        warehouse = Path(directory, "lake")
        job = [*command, str(product.job_file(served, served.start, served.stop, warehouse))]
        script = (
            f"from benchmarks.scripts import *; script({served!r}, {served.start}, {served.stop}, {str(warehouse)!r})()"
        )

        def seconds(arguments: list[str], fresh: bool = True, repeat: int = 5, **environment: str) -> str:
            times = []
            for _ in range(repeat):
                if fresh:
                    shutil.rmtree(warehouse, ignore_errors=True)
                started = time.perf_counter()
                subprocess.run(arguments, check=True, capture_output=True, env=os.environ | environment)
                times.append(time.perf_counter() - started)
            return f"{sorted(times)[repeat // 2]:.2f}"

        yield "SDK script, 2,000 logs", seconds([sys.executable, "-c", script])
        yield "`airflow-sls run`, 2,000 logs", seconds(job)
        yield "the same, with nothing to do", seconds(job, fresh=False)
        yield "the first run after install", seconds(job, repeat=1, NUMBA_CACHE_DIR=f"{directory}/cold")
    imports = (
        "import time; from airflow import DAG; before = time.time();"
        "from airflow_provider_sls.operators import SlsToPaimonOperator; print(time.time() - before)"
    )
    yield (
        "importing the operator in a Dag file",
        f"{float(subprocess.check_output([sys.executable, '-c', imports]).split()[-1]):.2f}",
    )
