"""Volcengine Torch Log Service."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from airflow_provider_sls.hooks.writing import WritingHook
from airflow_provider_sls.times import Moment

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_sls.engine.jobs.options import Tuning
    from airflow_provider_sls.engine.sources.tls import TlsSource
    from airflow_provider_sls.services.streams import Shard
    from airflow_provider_sls.services.tls import Topic
    from airflow_provider_sls.services.tls_client import Named, TlsClient


class TlsHook(WritingHook):
    """Reads and writes TLS topics, which are addressed by id, and manages their consumer groups.

    Throttling, 5xx and broken connections are retried. Any other refusal raises `ServiceError` at once, with the
    action, the error code and the request id.

    :param tls_conn_id: A connection of type ``tls``.
    :param max_retries: Retries of one call. By default a call is retried through an outage of two minutes.
    """

    conn_name_attr = "tls_conn_id"
    default_conn_name = "tls_default"
    conn_type = "tls"
    hook_name = "Volcengine TLS"

    def __init__(self, tls_conn_id: str = default_conn_name, max_retries: int | None = None) -> None:
        super().__init__(tls_conn_id, max_retries)

    def get_conn(self) -> TlsClient:
        """Our own client. Its `ask` makes any call of the service that takes and returns JSON."""
        return self._client

    def stream(self, topic_id: str) -> Topic:  # type: ignore[override]
        from airflow_provider_sls.services.tls import Topic

        return Topic(self._client, topic_id)

    def list_projects(self) -> list[Named]:
        return self._client.projects()

    def list_topics(self, project: str) -> list[Named]:
        """The topics of a project, which is given by id or by name."""
        return self._client.topics(project)

    def list_shards(self, topic_id: str) -> list[Shard]:
        """Every shard that still exists, read-only ones included."""
        return self.stream(topic_id).shards()

    def get_cursor(self, topic_id: str, shard: int, at: Moment, timezone: str | None = None) -> str:
        """The cursor of the first log group received at or after a time, or at ``"begin"`` or ``"end"``."""
        return self._cursor(self.stream(topic_id), shard, at, timezone)

    def get_cursor_time(self, topic_id: str, shard: int, cursor: str) -> int:
        """When the log group at a cursor was received, in epoch seconds."""
        return self.stream(topic_id).cursor_time(shard, cursor)

    def read(
        self,
        topic_id: str | Sequence[str],
        start: Moment = "earliest",
        stop: Moment | None = None,
        *,
        timezone: str | None = None,
        metadata: bool = True,
        tuning: Tuning | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Yield every log received in ``[start, stop)``, in flat memory, as `SlsHook.read` does."""
        return self._read(self._source(topic_id), start, stop, timezone, metadata, tuning)

    @cached_property
    def _client(self) -> TlsClient:
        from airflow_provider_sls.services.tls_client import TlsClient

        return TlsClient(self.account, self.max_retries)

    def _source(self, topic_id: str | Sequence[str]) -> TlsSource:  # type: ignore[override]
        from airflow_provider_sls.engine.sources.tls import TlsSource

        return TlsSource(self.account, topic_id)
