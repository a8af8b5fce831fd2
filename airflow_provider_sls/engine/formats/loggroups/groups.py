"""Split a page into its log groups, without decoding them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from airflow_provider_sls.engine.formats.kernels.compiler import INT, LONGS, PAGE, inlined, kernel
from airflow_provider_sls.engine.formats.kernels.memory import get, put, size, smaller
from airflow_provider_sls.engine.formats.loggroups import wire
from airflow_provider_sls.engine.formats.loggroups.dialects import Dialect
from airflow_provider_sls.engine.formats.loggroups.wire import DAMAGED, quick_field

_FRAME, _START, _END, _LOGS, _EARLIEST, _LATEST, _LARGEST_LOG, _LARGEST_VALUE = range(8)
_SUMMARY = 8
_GROUPS_AT_A_TIME = 1024


class Group(NamedTuple):
    """One serialized log group, and what a service's limits ask about it. A group without logs has zero for each."""

    #: The LogGroup, as SLS takes it.
    data: memoryview
    #: The same as a LogGroupList, as TLS takes it. Joining such lists gives a longer one.
    listed: memoryview
    #: The positions of its logs in the page or batch.
    rows: range
    #: The least and greatest log time, in seconds.
    earliest: int
    latest: int
    #: In bytes.
    largest_log: int
    largest_value: int


def split(dialect: Dialect, page: pa.Buffer | bytes, groups: int | None = None) -> Iterator[Group]:
    """Yield the groups of an uncompressed LogGroupList, as views of its memory.

    :param groups: How many groups the service said that the page has.
    :raises CorruptPageError: If the page is damaged. The inside of a tag or a content may go unread.
    """
    data, rules = wire.view(page), wire.rules_of(dialect)
    view, summaries = memoryview(data.data), np.empty((_GROUPS_AT_A_TIME, _SUMMARY), np.int64)
    at = row = found = 0
    while at < len(data):
        at, count = _summarise(data, at, rules, summaries.ravel())
        if at == DAMAGED:
            raise wire.damaged(dialect, data)
        found += count
        for frame, start, end, logs, *figures in summaries[:count].tolist():
            yield Group(view[start:end], view[frame:end], range(row, row + logs), *figures)
            row += logs
    wire.check_count(dialect, groups, found)


@inlined
def _read_log(page: np.ndarray, at: int, end: int, rules: np.ndarray, largest: int) -> tuple[int, int]:
    """Return a log's time in seconds, and the greater of ``largest`` and its largest value, or DAMAGED."""
    time, timed = 0, get(rules, wire.REQUIRED) == 0
    while at < end:
        tag, start, at = quick_field(page, at, end)
        if tag == wire.CONTENT:
            if at - start > largest:
                key, _, _, length = wire.pair(page, start, at, get(rules, wire.REQUIRED))
                if key == DAMAGED:
                    return 0, DAMAGED
                largest = length if length > largest else largest
        elif tag == wire.TIME:
            time, timed = start, True
        elif tag == DAMAGED:
            return 0, DAMAGED
    seconds, _ = wire.seconds_and_nanos(time, wire.ABSENT, get(rules, wire.MIXED_UNITS))
    return seconds, largest if timed else DAMAGED


@kernel(PAGE, INT, LONGS, LONGS)
def _summarise(page: np.ndarray, at: int, rules: np.ndarray, summaries: np.ndarray) -> tuple[int, int]:
    """Summarise as many groups as there is room for. Return where they end, or DAMAGED, and their number."""
    summary = ahead = 0
    while at < size(page) and summary < size(summaries):
        put(summaries, summary + _FRAME, at)
        tag, inner, at = wire.field(page, at, size(page))
        if tag == DAMAGED:
            return DAMAGED, 0
        if tag != wire.GROUP:
            continue
        put(summaries, summary + _START, inner)
        logs = earliest = latest = largest_log = largest_value = 0
        while inner < at:
            tag, start, inner = quick_field(page, inner, at)
            if tag == wire.LOG:
                ahead = wire.read_ahead(page, ahead, start, inner)
                seconds, largest_value = _read_log(page, start, inner, rules, largest_value)
                earliest = seconds if logs == 0 else smaller(seconds, earliest)
                latest = seconds if (logs == 0) | (seconds > latest) else latest
                largest_log = inner - start if inner - start > largest_log else largest_log
                logs += 1
            if (tag == DAMAGED) | (largest_value == DAMAGED):
                return DAMAGED, 0
        put(summaries, summary + _END, at)
        put(summaries, summary + _LOGS, logs)
        put(summaries, summary + _EARLIEST, earliest)
        put(summaries, summary + _LATEST, latest)
        put(summaries, summary + _LARGEST_LOG, largest_log)
        put(summaries, summary + _LARGEST_VALUE, largest_value)
        summary += _SUMMARY
    return at, summary // _SUMMARY
