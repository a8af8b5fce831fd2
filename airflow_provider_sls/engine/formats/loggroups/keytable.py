"""The hash table in which kernels look up a key's column."""

import secrets

import numpy as np

from airflow_provider_sls.engine.formats.kernels.compiler import INT, LONGS, PAGE, helper, inlined, kernel
from airflow_provider_sls.engine.formats.kernels.hashing import digest, same
from airflow_provider_sls.engine.formats.kernels.memory import get, size
from airflow_provider_sls.engine.formats.kernels.vectors import CHUNK, common_prefix
from airflow_provider_sls.engine.formats.keys import KeyColumns, column_name, parse_column_name
from airflow_provider_sls.engine.formats.loggroups.wire import KEY, VALUE

# A bucket. Its SHAPE is the key's length plus ONCE for each occurrence, or zero if it is free. In the bucket of a first
# occurrence, the scan counts how often it has SEEN the key, and notes which bucket was NEXT after it.
SHAPE, START, COLUMN, SEEN, NEXT = range(5)
BUCKET = 8
ONCE = 1 << 32

# Content columns are numbered from FIRST_COLUMN. A free bucket has NO_COLUMN, and so has a key that is listed only
# to be counted, because a repeat of it has a column.
NO_COLUMN, TOPIC_COLUMN, SOURCE_COLUMN, FIRST_COLUMN = range(4)


@helper
def find(buckets: np.ndarray, keys: np.ndarray, seed: int, data: np.ndarray, at: int, shape: int) -> int:
    """Return a key's bucket, or else the free bucket where it belongs."""
    bucket = digest(data, at, shape, seed) * BUCKET
    while True:
        bucket &= size(buckets) - 1
        found = get(buckets, bucket + SHAPE)
        if found == 0 or (found == shape and same(data, at, keys, get(buckets, bucket + START), shape & ONCE - 1)):
            return bucket
        bucket += BUCKET


@inlined
def is_framed(buckets: np.ndarray, bucket: int, keys: np.ndarray, page: np.ndarray, at: int, length: int) -> bool:
    """Say whether the page has the bucket's key, as a first occurrence, between a KEY tag and a VALUE tag.

    The page needs two chunks after ``at``, and a key that does not fit in them is never found.
    """
    if get(buckets, bucket + SHAPE) != length + ONCE:
        return False
    start = get(buckets, bucket + START) - 2
    agreed = common_prefix(page, at, keys, start)
    if length + 3 > CHUNK and agreed == CHUNK:
        agreed += common_prefix(page, at + CHUNK, keys, start + CHUNK)
    return agreed >= length + 3


@inlined
def find_framed(buckets: np.ndarray, keys: np.ndarray, seed: int, page: np.ndarray, at: int, length: int) -> int:
    """Return the bucket for which `is_framed` holds, or -1."""
    bucket = digest(page, at + 2, length + ONCE, seed) * BUCKET & size(buckets) - 1
    while not is_framed(buckets, bucket, keys, page, at, length):
        if get(buckets, bucket + SHAPE) == 0:
            return -1
        bucket = bucket + BUCKET & size(buckets) - 1
    return bucket


@kernel(LONGS, PAGE, INT, PAGE, INT)
def _place(buckets: np.ndarray, keys: np.ndarray, seed: int, key: np.ndarray, shape: int) -> int:
    return find(buckets, keys, seed, key, 0, shape)


class KeyTable:
    """One thread's copy of a run's columns."""

    def __init__(self, columns: KeyColumns) -> None:
        self._columns = columns
        self._listed: dict[tuple[bytes, int], int] = {}
        self._key_bytes = 0
        #: The content columns.
        self.names: list[str] = []
        #: Whether a key that is missing here will never have a column.
        self.closed = False
        # Logs must not be able to choose keys that collide.
        self.seed = secrets.randbits(62)
        self.buckets = np.zeros(1024 * BUCKET, np.int64)
        self.keys = np.empty(4096, np.uint8)

    def admit(self, key: bytes, occurrence: int) -> None:
        """Ask for a column for the key. Afterwards the table either has it or is closed."""
        self._columns.admit(column_name(key, occurrence))
        self.refresh()

    def refresh(self) -> None:
        """Take in the columns that the run has gained."""
        names, self.closed = self._columns.since(len(self.names))
        for name in names:
            self.names.append(name)
            key, occurrence = parse_column_name(name)
            # A target may have columns that no key is named for.
            if column_name(key, occurrence) == name:
                self._insert(key, occurrence, FIRST_COLUMN + len(self.names) - 1)
                if (key, 1) not in self._listed:
                    self._insert(key, 1, NO_COLUMN)

    def _insert(self, key: bytes, occurrence: int, column: int) -> None:
        # A sparse table seldom needs a second probe, which the processor could not predict.
        if len(self._listed) * 8 * BUCKET > len(self.buckets):
            listed, self._listed, self._key_bytes = self._listed, {}, 0
            self.buckets = np.zeros(2 * len(self.buckets), np.int64)
            for (old_key, old_occurrence), old_column in listed.items():
                self._insert(old_key, old_occurrence, old_column)
        framed = bytes([KEY, len(key) & 0xFF]) + key + bytes([VALUE])
        start, self._key_bytes = self._key_bytes, self._key_bytes + len(framed)
        if self._key_bytes + 2 * CHUNK > len(self.keys):
            self.keys = np.resize(self.keys, 2 * self._key_bytes)
        self.keys[start : self._key_bytes] = np.frombuffer(framed, np.uint8)
        shape = len(key) + occurrence * ONCE
        bucket = _place(self.buckets, self.keys, self.seed, np.frombuffer(key, np.uint8), shape)
        self.buckets[bucket : bucket + SEEN] = shape, start + 2, column
        self._listed[key, occurrence] = column
