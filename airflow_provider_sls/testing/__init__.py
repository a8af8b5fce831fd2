"""A local SLS and TLS server for tests. Names load on first use, because pytest imports this package at every start."""

from typing import TYPE_CHECKING

from airflow_provider_sls.lazy import exports

if TYPE_CHECKING:
    from airflow_provider_sls.testing.messages import StoredLog
    from airflow_provider_sls.testing.quirks import Quirks
    from airflow_provider_sls.testing.quota import Quota
    from airflow_provider_sls.testing.service import LocalLogService
    from airflow_provider_sls.testing.stream import Stream

__all__ = ["LocalLogService", "Quirks", "Quota", "StoredLog", "Stream"]

_MODULES = {
    "LocalLogService": ".service",
    "Quirks": ".quirks",
    "Quota": ".quota",
    "StoredLog": ".messages",
    "Stream": ".stream",
}
__getattr__ = exports(__name__, _MODULES)
