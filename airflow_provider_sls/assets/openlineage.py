"""Our URIs under OpenLineage's names. It defines none for them, so they follow Kafka's: a place, then a name in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from airflow_provider_sls.uris import table_address

if TYPE_CHECKING:
    from airflow.providers.common.compat.openlineage.facet import Dataset


def names(uri: str) -> dict[str, Any]:
    parts = urlsplit(uri)
    host, path = unquote(parts.netloc), unquote(parts.path).strip("/")
    if parts.scheme == "paimon":
        table, catalog = table_address(uri)
        return {"namespace": f"paimon://{catalog}", "name": table}
    return {"namespace": f"{parts.scheme}://{host}", "name": path} if path else {"namespace": "tls", "name": host}


def from_asset(asset: Any, lineage_context: object) -> Dataset:
    from airflow.providers.common.compat.openlineage.facet import Dataset

    return Dataset(**names(asset.uri))
