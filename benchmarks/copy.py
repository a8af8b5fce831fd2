"""Copying a logstore to another, against the SDK."""

import json
import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import product, scripts
from benchmarks.measure import PAIRED, Table, measure, paired
from benchmarks.server import LOGSTORE, PROJECT, TARGET, Served, serving


def suite(logs: int) -> Table:
    yield PAIRED
    with serving("access", logs // 4) as served:

        def ours(**fields: str) -> float:
            return measure(partial(product.cli, sink=product.target(served, "sls") | fields), served, 3).rate

        put_logs = measure(_put_logs, served).rate
        yield paired("unchanged, against copy_data", ours(), _copy_data_rate(served))
        yield paired("re-encoded, against a put_logs script", ours(topicField="protocol"), put_logs)
        yield paired("partitioned, against a put_logs script", ours(partitionField="__source__"), put_logs)


def _copy_data_rate(served: Served) -> float:
    with tempfile.TemporaryDirectory() as folder:
        note = Path(folder, "children")
        measured = measure(partial(_copy_data, note=note), served)
        return measured.logs / (measured.cpu + json.loads(note.read_text()))


def _copy_data(served: Served, start: int, stop: int, folder: Path, note: Path) -> Callable[[], int]:
    """What `aliyunlog log copy_data` calls. It works in child processes, whose CPU time goes to `note`."""
    # As the command gets them on Linux: forked, they import nothing.
    multiprocessing.set_start_method("fork", force=True)

    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def work() -> int:
        before = children()
        reply = scripts.sls_client(served).copy_data(PROJECT, LOGSTORE, start, stop, to_logstore=TARGET)
        note.write_text(json.dumps(children() - before))
        return reply.get_body()["total_count"]

    return work


def _put_logs(served: Served, start: int, stop: int, folder: Path) -> Callable[[], int]:
    """A script that rebuilds each log and writes them in requests as large as ours. It drops source and tags."""
    from aliyun.log import LogItem, PutLogsRequest

    def work() -> int:
        client, count = scripts.sls_client(served), 0
        for shard in client.list_shards(PROJECT, LOGSTORE).get_shards_info():
            for page in client.pull_log(PROJECT, LOGSTORE, shard["shardID"], start, stop):
                items = [
                    LogItem(log.Time, contents=[(pair.Key, pair.Value) for pair in log.Contents])
                    for group in page.get_loggroup_list().LogGroups
                    for log in group.Logs
                ]
                for at in range(0, len(items), 4096):
                    client.put_logs(PutLogsRequest(PROJECT, TARGET, "nginx", "bench", items[at : at + 4096]))
                count += len(items)
        return count

    return work
