"""The half of an operator that loads into Paimon, each log exactly once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_sls.assets.factories import paimon_asset
from airflow_provider_sls.assets.ports import named
from airflow_provider_sls.engine.jobs.options import as_text
from airflow_provider_sls.engine.jobs.shaping import Route
from airflow_provider_sls.errors import ConfigError
from airflow_provider_sls.hooks.paimon import PaimonHook
from airflow_provider_sls.operators.base import LogWindowOperator, listed
from airflow_provider_sls.plugin.links import EXTRA_LINKS

if TYPE_CHECKING:
    from airflow_provider_sls.engine.jobs.job import SinkSpec


class ToPaimon(LogWindowOperator):
    """Writes a Paimon table, creating it and its database if need be.

    :param table: ``database.table``. With routes it takes only what none of them matches, and may be left out.
    :param partition_by: ``"day"`` or ``"hour"`` of the log's own time, in ``timezone`` or else the Dag's zone.
    :param table_options: Paimon options for a table that this task creates.
    :param paimon_conn_id: A connection of type ``paimon``.
    """

    template_fields: Sequence[str] = ("table", "partition_by", "table_options", "paimon_conn_id")
    operator_extra_links = EXTRA_LINKS

    def __init__(
        self,
        *,
        table: str | None = None,
        partition_by: str | None = None,
        table_options: Mapping[str, Any] | None = None,
        paimon_conn_id: str = PaimonHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if table is None and not (self.route or (self.schema and self.schema.table_id_fields)):
            raise ConfigError(f"The task {self.task_id!r} needs a table, as in table='logs.access', or a route.")
        self.table = table
        self.partition_by = partition_by
        self.table_options = table_options
        self.paimon_conn_id = paimon_conn_id
        routed = [route.sink_table for route in self._routes() if not route.replace_symbol]
        self._writes(named(paimon_asset, [table, *routed], paimon_conn_id))

    def _routes(self) -> list[Route]:
        """Those known when the Dag is parsed."""
        return [route for route in listed(self.route) if isinstance(route, Route)]

    def _sink(self) -> SinkSpec:
        from airflow_provider_sls.engine.sinks.paimon.layout import Layout
        from airflow_provider_sls.engine.sinks.paimon.spec import PaimonSink

        dag_zone = self.dag.timezone.name if self.has_dag() else "UTC"
        zone = self.timezone or (dag_zone if self.partition_by else None)
        layout = Layout(self.partition_by or None, zone, as_text(self.table_options or {}))
        return PaimonSink(PaimonHook(self.paimon_conn_id).catalog_options, self.table, layout)
