"""Writing logs from the SLS and TLS hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow_provider_sls.engine.jobs.writing import LogWriting
from airflow_provider_sls.hooks.log_service import LogServiceHook

if TYPE_CHECKING:
    from airflow_provider_sls.engine.sinks.logstore.direct import Logs


class WritingHook(LogServiceHook):
    """`write` takes first what `stream` takes: a project and a logstore on SLS, a topic id on TLS."""

    def write(
        self, *stream: str, logs: Logs, writing: LogWriting | None = None, timezone: str | None = None
    ) -> dict[str, int]:
        """Write an Arrow table, a dict, or any iterable of them, in flat memory. Columns mean what they do in `read`.

        Returns the counts ``rows``, ``restamped`` and ``skipped`` once every log is acknowledged. No ledger is kept:
        if it raises, some logs may be stored, and a second call writes them again.

        :param timezone: The zone of a time column that has none.
        """
        from airflow_provider_sls.engine.sinks.logstore.direct import write
        from airflow_provider_sls.engine.sinks.logstore.spec import LogstoreSink

        self.stream(*stream)  # Checks the address.
        sink = LogstoreSink(self.conn_type, self.account, stream, writing or LogWriting())
        return write(sink, logs, self.max_retries, timezone)
