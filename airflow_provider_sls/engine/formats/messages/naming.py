"""What a JSON member's column is called, and whether it gets one."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from airflow_provider_sls.engine.formats.keys import MAX_KEY_BYTES, PREFIX, KeyColumns, column_name


@dataclass(frozen=True)
class Naming:
    """Names as those of a log's keys. `taken` ones are reserved too, and `pinned` ones have a column past the limit."""

    columns: KeyColumns
    pinned: Collection[str] = ()
    taken: frozenset[str] = frozenset()

    def name(self, key: str) -> str:
        # Long keys must not fill the cache.
        return (_name if len(key) <= MAX_KEY_BYTES else _name.__wrapped__)(key, self.taken)

    def admit(self, name: str) -> bool:
        return (len(name.encode()) <= MAX_KEY_BYTES and self.columns.admit(name)) or name in self.pinned


@lru_cache(1 << 13)
def _name(key: str, taken: frozenset[str]) -> str:
    name, at = column_name(key.encode()), 0
    while name.startswith(PREFIX, at):
        at += len(PREFIX)
    # `content_offset` moves aside as well, or it would meet `offset`.
    return PREFIX + name if name[at:] in taken else name
