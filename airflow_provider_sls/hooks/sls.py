"""Alibaba Cloud Simple Log Service."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from airflow_provider_sls.hooks.writing import WritingHook
from airflow_provider_sls.times import Moment

if TYPE_CHECKING:
    import pyarrow as pa
    from aliyun.log import LogClient

    from airflow_provider_sls.engine.jobs.options import Tuning
    from airflow_provider_sls.engine.sources.sls import SlsSource
    from airflow_provider_sls.services.sls import Logstore, SlsClient
    from airflow_provider_sls.services.streams import Shard


class SlsHook(WritingHook):
    """Reads and writes SLS logstores and Metricstores, and manages their consumer groups.

    Throttling, 5xx and broken connections are retried. Any other refusal raises `ServiceError` at once, with the
    action, the error code and the request id.

    :param sls_conn_id: A connection of type ``sls``.
    :param max_retries: Retries of one call. By default a call is retried through an outage of two minutes.
    """

    conn_name_attr = "sls_conn_id"
    default_conn_name = "sls_default"
    conn_type = "sls"
    hook_name = "Alibaba Cloud SLS"

    def __init__(self, sls_conn_id: str = default_conn_name, max_retries: int | None = None) -> None:
        super().__init__(sls_conn_id, max_retries)

    def get_conn(self) -> LogClient:
        """The official SDK's client, for the calls that this hook lacks. It keeps the SDK's own retries."""
        from airflow_provider_sls.services.sls import sdk_client

        return sdk_client(self.account)

    def stream(self, project: str, logstore: str) -> Logstore:  # type: ignore[override]
        from airflow_provider_sls.services.sls import Logstore

        return Logstore(self._client, project, logstore)

    def list_projects(self) -> list[str]:
        return self._client.projects()

    def list_logstores(self, project: str) -> list[str]:
        return self._client.logstores(project)

    def list_shards(self, project: str, logstore: str) -> list[Shard]:
        """Every shard that still exists, read-only ones included."""
        return self.stream(project, logstore).shards()

    def get_cursor(self, project: str, logstore: str, shard: int, at: Moment, timezone: str | None = None) -> str:
        """The cursor of the first log group received at or after a time, or at ``"begin"`` or ``"end"``."""
        return self._cursor(self.stream(project, logstore), shard, at, timezone)

    def get_cursor_time(self, project: str, logstore: str, shard: int, cursor: str) -> int:
        """When the log group at a cursor was received, in epoch seconds."""
        stream = self.stream(project, logstore)
        return stream.cursor_time(shard, stream.parse_cursor(cursor))

    def read(
        self,
        project: str,
        logstore: str | Sequence[str],
        start: Moment = "earliest",
        stop: Moment | None = None,
        *,
        timezone: str | None = None,
        query: str | None = None,
        processor: str | None = None,
        metadata: bool = True,
        tuning: Tuning | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Yield every log received in ``[start, stop)``, in flat memory.

        Shards are read in parallel, each in order. A batch has a column for each key that its own logs have, so join
        batches with ``pyarrow.concat_tables(..., promote_options="default")``.
        """
        from airflow_provider_sls.engine.sources.sls import SlsSource

        source = SlsSource(self.account, project, logstore, query, processor)
        return self._read(source, start, stop, timezone, metadata, tuning)

    @cached_property
    def _client(self) -> SlsClient:
        from airflow_provider_sls.services.sls import SlsClient

        return SlsClient(self.account, self.max_retries)

    def _source(self, project: str, logstore: str) -> SlsSource:  # type: ignore[override]
        from airflow_provider_sls.engine.sources.sls import SlsSource

        return SlsSource(self.account, project, logstore)
