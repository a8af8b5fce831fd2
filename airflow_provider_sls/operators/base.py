"""The operator that all the others are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseOperator

from airflow_provider_sls.assets import ports
from airflow_provider_sls.engine.jobs.options import Tuning, check_choice
from airflow_provider_sls.engine.jobs.shaping import DirtyData, Route, Schema, Shaping, Transform
from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.operators import metrics
from airflow_provider_sls.operators.deferral import defer_until_settled, is_deferrable
from airflow_provider_sls.operators.lineage import Lineage
from airflow_provider_sls.operators.run_window import window_request
from airflow_provider_sls.stopping import Stop
from airflow_provider_sls.times import Moment
from airflow_provider_sls.uris import DEFAULT_CATALOG

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Asset, Context

    from airflow_provider_sls.engine.jobs.job import Job, SinkSpec, SourceSpec


class LogWindowOperator(BaseOperator):
    """Loads the logs received in ``[start, stop)``, less whatever the target's ledger already holds.

    It commits as it goes, so a retry resumes. Told to stop, it fails within seconds; it never succeeds half done.
    Its source and target are added to ``inlets`` and ``outlets``, unless those are given as ``[]``.

    :param start: A time, ``"earliest"`` or ``"latest"``. By default the data interval's start, or with no interval
        where this task's first run began.
    :param stop: A time. By default the data interval's end, else the run's time.
    :param timezone: The zone of times written without one, and of partitions.
    :param schema: Types for some keys, keys that name a log's table, and which schema changes may be made.
    :param transform: A `Transform`, a list of them, or a function from one ``pyarrow.Table`` to another.
    :param route: A `Route` or a list of them.
    :param route_mode: ``"ALL_MATCH"``, or ``"FIRST_MATCH"`` to use only the first route that matches.
    :param dirty_data: What becomes of records that do not fit.
    :param on_expired: ``"fail"``, or ``"skip"`` to record logs that expired unloaded as lost and go on.
    :param reload: Replace the rows of a finished window of an append table. It needs ``start`` and ``stop``.
    :param ledger_name: Keeps a ledger apart from other writers of the same source and target.
    :param writer: This task's name in the ledger. Set it to the old ``dag_id.task_id`` after renaming either.
    :param tuning: Page size, retries, threads, memory and commit intervals.
    :param deferrable: Free the worker while ``stop`` is still ahead. By default ``[operators] default_deferrable``.
    """

    template_fields: Sequence[str] = (
        "start",
        "stop",
        "timezone",
        "on_expired",
        "reload",
        "ledger_name",
        "writer",
        "schema",
        "transform",
        "route",
        "dirty_data",
    )
    ui_color = "#ffe3c2"

    def __init__(
        self,
        *,
        start: Moment | None = None,
        stop: Moment | None = None,
        timezone: str | None = None,
        schema: Schema | None = None,
        transform: Transform | Sequence[Transform] | Callable[[Any], Any] | None = None,
        route: Route | Sequence[Route] | None = None,
        route_mode: str = "ALL_MATCH",
        dirty_data: DirtyData | None = None,
        on_expired: str = "fail",
        reload: bool | str = False,
        ledger_name: str | None = None,
        writer: str | None = None,
        tuning: Tuning | None = None,
        deferrable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(tuning, Tuning | None):
            raise ConfigError(f"tuning must be a Tuning object, such as Tuning(page_size=100), not {tuning!r}.")
        self.start = start
        self.stop = stop
        self.timezone = timezone
        self.schema = schema
        # Airflow would call a function that it found in a templated field.
        self.transform = Transform(function=transform) if callable(transform) else transform
        self.route = route
        self.route_mode = route_mode
        self.dirty_data = dirty_data
        self.on_expired = on_expired
        self.reload = reload
        self.ledger_name = ledger_name
        self.writer = writer
        self.tuning = tuning
        self.deferrable = is_deferrable(deferrable)
        self._declares = {side: kwargs.get(side) != [] for side in ("inlets", "outlets")}
        self._lineage = Lineage()
        self._halt: Stop | None = None

    def execute(self, context: Context) -> dict[str, Any]:
        halt = self._halt = Stop()
        job = self._job(context)
        if self.deferrable:
            defer_until_settled(self, job, halt)
        return self._load(context, job, halt)

    def execute_complete(self, context: Context, event: object, stop: int | None = None) -> dict[str, Any]:
        halt = self._halt = Stop()
        job = self._job(context)
        # A run that stops at "now" keeps the now that it has waited for. Airflow 2's `dag.test()` drops `stop`.
        return self._load(context, replace(job, window=replace(job.window, run_time=stop or job.window.run_time)), halt)

    def on_kill(self) -> None:
        # On Airflow 3 this is all that SIGTERM does, so `execute` must raise by itself.
        if self._halt:
            self._halt.request()

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        return self._lineage.facets()

    def _load(self, context: Context, job: Job, halt: Stop) -> dict[str, Any]:
        from airflow_provider_sls.engine.progress import Progress
        from airflow_provider_sls.engine.run import run

        # A template gives text.
        reload = str(self.reload).strip().lower()
        check_choice("reload", reload, ("true", "false"))
        job = replace(job, reload=reload == "true")
        try:
            result = run(self._lineage.watching(job), halt, Progress(lambda progress: self.log.info("%s", progress)))
        finally:
            metrics.report_retries(self, halt)
        self.log.info("%s", result)
        metrics.report_load(self, job, result)
        self._lineage.record(job, result, getattr(self, "paimon_conn_id", DEFAULT_CATALOG))
        ports.announce(self, context, result.summary())
        return result.summary()

    def _reads(self, assets: Iterable[Asset]) -> None:
        """For constructors: declare inlets."""
        ports.add_inlets(self, assets if self._declares["inlets"] else ())

    def _writes(self, assets: Iterable[Asset]) -> None:
        """For constructors: declare outlets."""
        ports.add_outlets(self, assets if self._declares["outlets"] else ())

    def _job(self, context: Context) -> Job:
        from airflow_provider_sls.engine.jobs.job import Job

        return Job(
            source=self._source(),
            sink=self._sink(),
            writer=self.writer or f"{self.dag_id}.{self.task_id}",
            window=window_request(context, self.start, self.stop, self.timezone),
            shaping=self._shaping(),
            ledger_name=self.ledger_name or None,
            on_expired=self.on_expired,
            tuning=self.tuning or Tuning(),
        )

    def _shaping(self) -> Shaping:
        return Shaping(
            schema=self.schema or Schema(),
            transforms=listed(self.transform),
            routes=listed(self.route),
            route_mode=self.route_mode,
            dirty=self.dirty_data or DirtyData(),
            metadata=None,
            zone=self.timezone,
        )

    def _source(self) -> SourceSpec:
        raise NotImplementedError

    def _sink(self) -> SinkSpec:
        raise NotImplementedError


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] if value else []
