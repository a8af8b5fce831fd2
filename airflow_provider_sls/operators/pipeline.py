"""The operator that runs a job file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import Variable, mask_secret

from airflow_provider_sls.engine.window import WindowRequest
from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.operators.base import LogWindowOperator
from airflow_provider_sls.operators.deferral import defer_until_settled
from airflow_provider_sls.operators.lineage import Lineage
from airflow_provider_sls.operators.run_window import window_request
from airflow_provider_sls.plugin.links import EXTRA_LINKS
from airflow_provider_sls.stopping import Stop

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_provider_sls.engine.jobs.job import Job
    from airflow_provider_sls.engine.jobs.program import Program


class LogPipelineOperator(LogWindowOperator):
    """Runs a Flink CDC pipeline file, or a Flink SQL script, over the run's window.

    ``${name}`` in the file comes from an Airflow Variable, else from the environment. The file's text is never
    rendered or stored, so its secrets stay in it. Arguments given here replace what the file says.
    A script's INSERTs run in turn; for several, the XCom holds their totals, and each one's result under ``jobs``.

    :param job_file: The file, relative to the Dag's folder. A name that ends in ``.sql`` is a script.
    """

    template_fields: Sequence[str] = (*LogWindowOperator.template_fields, "job_file")
    operator_extra_links = EXTRA_LINKS

    def __init__(self, *, job_file: str | Path, **kwargs: Any) -> None:
        for name in kwargs.keys() & {"schema", "transform", "route", "route_mode", "dirty_data"}:
            raise ConfigError(f"LogPipelineOperator takes no {name}. Put it in the job file.")
        super().__init__(**kwargs)
        self.job_file = str(job_file)

    def execute(self, context: Context) -> dict[str, Any]:
        return self._run(context, self.deferrable, None)

    def execute_complete(self, context: Context, event: object, stop: int | None = None) -> dict[str, Any]:
        return self._run(context, False, stop)

    def _run(self, context: Context, may_defer: bool, waited_for: int | None) -> dict[str, Any]:
        halt = self._halt = Stop()
        program = self._program()
        if self.ledger_name and len({job.ledger_name for job in program.jobs}) > 1:
            raise ConfigError(f"ledger_name would merge the ledgers that {self.job_file} keeps apart. Remove it.")
        jobs = program.separated(lambda job: self._adapted(job, context, waited_for))
        summaries, lineage = [], Lineage()
        with program.environment.redacting():
            if may_defer and jobs:
                defer_until_settled(self, jobs[0], halt)
            program.prepare(jobs, lambda text: self.log.info("%s", text))
            for job in jobs:
                summaries.append(self._load(context, job, halt))
                halt.backoffs.clear()
                lineage.inputs += [key for key in self._lineage.inputs if key not in lineage.inputs]
                lineage.outputs += self._lineage.outputs
        self._lineage = lineage
        return program.summary(summaries)

    def _job(self, context: Context) -> Job:
        """For a task group, which shares out one job."""
        jobs = self._program().jobs
        if len(jobs) != 1:
            raise ConfigError(f"{self.job_file} has {len(jobs)} INSERTs, and a task group loads one. Split the script.")
        return self._adapted(jobs[0], context, None)

    def _program(self) -> Program:
        from airflow_provider_sls.engine.jobs.environment import Environment
        from airflow_provider_sls.engine.jobs.files import load_program
        from airflow_provider_sls.hooks.connections import connection_type, resolve
        from airflow_provider_sls.hooks.variables import ledger_store

        folder = Path(self.dag.fileloc).parent if self.has_dag() else Path()
        environment = Environment(
            lambda name: Variable.get(name, None), resolve, mask_secret, connection_type, ledger_store()
        )
        return load_program(folder / self.job_file, environment, self.timezone)

    def _adapted(self, job: Job, context: Context, waited_for: int | None) -> Job:
        run = window_request(context, self.start, self.stop, self.timezone or job.shaping.zone)
        return replace(
            job,
            writer=self.writer or job.writer,
            window=_supplied(job.window, replace(run, run_time=waited_for or run.run_time)),
            ledger_name=self.ledger_name or job.ledger_name,
            on_expired=job.on_expired if self.on_expired == "fail" else self.on_expired,
            tuning=self.tuning or job.tuning,
        )


def _supplied(file: WindowRequest, run: WindowRequest) -> WindowRequest:
    """The run supplies the window. The file's times only bound a run with no interval."""
    if file.stop is not None and run.stop is None and not run.has_interval:
        run = replace(run, stop=min(file.stop, run.stop_time(file.stop)))
    if run.start is not None or file.start is None:
        return run
    # Without the takeover, an interval would load again what the other consumer has loaded.
    if file.start == "consumer_group":
        return replace(run, start=file.start) if not run.backfill else run
    if run.has_interval:
        return run
    return replace(run, not_before=file.start) if isinstance(file.start, int) else replace(run, start=file.start)
