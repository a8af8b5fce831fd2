"""The first pass over a page: where its logs are, and what their groups say of them."""

import numpy as np

from airflow_provider_sls.engine.formats.kernels.compiler import INT, INTS, LONGS, PAGE, kernel
from airflow_provider_sls.engine.formats.kernels.memory import get, put, size
from airflow_provider_sls.engine.formats.loggroups import wire
from airflow_provider_sls.engine.formats.loggroups.pairs import CONTEXT_FLOW_KEY, PAIR, PATH_KEY, put_pair
from airflow_provider_sls.engine.formats.loggroups.wire import DAMAGED, field, pair

# A log: its bytes, and where its group is in `groups`.
LOG_START, LOG_END, LOG_GROUP = range(3)
LOG = 3

# A group. Its WEIGHT is about how many bytes its metadata adds to each of its rows.
TOPIC_START, TOPIC_LENGTH, SOURCE_START, SOURCE_LENGTH, FIRST_TAG, LAST_TAG, WEIGHT = range(7)
GROUP = 7

# Outlining only so many numbers at a time keeps a page of tiny groups from needing many times its size.
_STRETCH = 1 << 19


@kernel(PAGE, INT, LONGS, INTS, INTS, INTS)
def outline(  # noqa: C901
    page: np.ndarray, at: int, rules: np.ndarray, groups: np.ndarray, logs: np.ndarray, tags: np.ndarray
) -> tuple[int, int, int, int]:
    """Outline a stretch of whole groups.

    Return where it ends, or DAMAGED, and how long each of the three arrays has to be. If one is shorter, all are void.
    """
    group = log = tag = ahead = 0
    while at < size(page) and group + log + tag < _STRETCH:
        kind, inner, at = field(page, at, size(page))
        if kind == DAMAGED:
            return DAMAGED, 0, 0, 0
        if kind != wire.GROUP:
            continue
        topic = topic_end = source = source_end = path = path_end = flow = flow_end = weight = 0
        # The two fields that read as tags go first, though they may come last.
        tag += 2 * PAIR
        first_tag = tag
        while inner < at:
            kind, start, inner = wire.quick_field(page, inner, at)
            ahead = wire.read_ahead(page, ahead, start, inner)
            if kind == wire.LOG:
                if log + LOG <= size(logs):
                    put(logs, log + LOG_START, start)
                    put(logs, log + LOG_END, inner)
                    put(logs, log + LOG_GROUP, group)
                log += LOG
            elif kind == get(rules, wire.TAG):
                key, key_length, value, length = pair(page, start, inner, get(rules, wire.REQUIRED))
                if key == DAMAGED:
                    return DAMAGED, 0, 0, 0
                put_pair(tags, tag, key, key_length, value, length, 0)
                tag += PAIR
                weight += key_length + length + 8
            elif kind == get(rules, wire.TOPIC):
                topic, topic_end = start, inner
            elif kind == get(rules, wire.SOURCE):
                source, source_end = start, inner
            elif kind == get(rules, wire.PATH):
                path, path_end = start, inner
            elif kind == get(rules, wire.CONTEXT_FLOW):
                flow, flow_end = start, inner
            elif kind == DAMAGED:
                return DAMAGED, 0, 0, 0
        if flow < flow_end:
            first_tag -= PAIR
            put_pair(tags, first_tag, CONTEXT_FLOW_KEY[0], CONTEXT_FLOW_KEY[1], flow, flow_end - flow, 0)
        if path < path_end:
            first_tag -= PAIR
            put_pair(tags, first_tag, PATH_KEY[0], PATH_KEY[1], path, path_end - path, 0)
        if group + GROUP <= size(groups):
            weight += topic_end - topic + source_end - source + path_end - path + flow_end - flow
            put(groups, group + TOPIC_START, topic)
            put(groups, group + TOPIC_LENGTH, topic_end - topic)
            put(groups, group + SOURCE_START, source)
            put(groups, group + SOURCE_LENGTH, source_end - source)
            put(groups, group + FIRST_TAG, first_tag)
            put(groups, group + LAST_TAG, tag)
            put(groups, group + WEIGHT, weight)
        group += GROUP
    return at, group, log, tag
