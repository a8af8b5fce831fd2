"""Which messages a run loads."""

import time

import pytest

from airflow_provider_sls.engine.jobs.group import ConsumerGroup
from airflow_provider_sls.engine.jobs.options import Tuning
from airflow_provider_sls.engine.jobs.shaping import Shaping, Transform
from airflow_provider_sls.engine.run import run
from airflow_provider_sls.engine.spans import Span
from airflow_provider_sls.engine.window import WindowRequest
from airflow_provider_sls.errors import ConfigError, ExpiredError, LedgerError
from tests.support.kafka import SMALL_STEPS, mock_only
from tests.support.world import HOUR

YEAR_2099 = 4_070_908_800
T0 = int(time.time()) - 10 * HOUR


def group(kafka, **options):
    return {"group": ConsumerGroup(kafka.topic, **{"quiet_seconds": 0} | options)}


def test_scheduled_runs_go_by_offset_whatever_the_dates(kafka, monkeypatch):
    now = time.time()
    # All in one second, too.
    monkeypatch.setattr(time, "time", lambda: now)
    sent = []
    for hour, dates in enumerate([(T0 - HOUR, YEAR_2099, T0), (1, now), (), (YEAR_2099,)]):
        sent += [number for at in dates for number in kafka.put(2, hour % 2, at=at)]
        kafka.load(window=WindowRequest(interval=Span(T0 + hour * HOUR, T0 + (hour + 1) * HOUR), not_before=T0))
        assert kafka.ids() == sent


def test_a_backlog_is_cut_into_slices_and_commits(kafka):
    sent = kafka.put(20) + kafka.put(10, 1, at=YEAR_2099) + kafka.put(10, 2, at=1)
    result = kafka.load(tuning=SMALL_STEPS)
    assert kafka.ids() == sent
    assert result.slices >= 12
    assert result.snapshot > 5
    offsets = {n: [(r.start.cursor, r.stop.cursor) for r in shard.ranges] for n, shard in kafka.ledger().shards.items()}
    assert offsets == {0: [(0, 20)], 1: [(0, 10)], 2: [(0, 10)], 3: [(0, 0)]}


def test_a_run_ends_at_the_offsets_seen_at_its_start(kafka):
    sent, later = kafka.put(10), []

    def produce_more(table):
        later.extend(kafka.put(1) + kafka.put(1, 3))
        return table

    kafka.load(tuning=SMALL_STEPS, shaping=Shaping(transforms=[Transform(function=produce_more)]))
    assert kafka.ids() == sent
    kafka.load()
    assert kafka.ids() == sent + later


def test_a_rival_of_the_same_second_does_not_shorten_a_run(kafka, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    sent, rivals = kafka.put(10), [kafka.job(source={"stop_offsets": {0: 4}})]

    def race(table):
        while rivals:
            run(rivals.pop())
        return table

    kafka.load(shaping=Shaping(transforms=[Transform(function=race)]))
    assert kafka.ids() == sent


def test_latest_keeps_its_offsets_for_the_next_run(kafka):
    kafka.put(2, at=T0)
    kafka.put(1, at=YEAR_2099)
    kafka.load("latest")
    sent = kafka.put(2, at=T0) + kafka.put(2, 1)
    kafka.load("latest")
    assert kafka.ids() == sent
    kafka.load("earliest")
    assert kafka.ids() == list(range(7))


def test_windows_in_any_order_share_their_edges(kafka):
    hours = [kafka.put(2, at=T0 + hour * HOUR) + kafka.put(1, at=T0 - HOUR) for hour in range(3)]
    kafka.load(T0 + HOUR, T0 + 2 * HOUR)
    assert kafka.ids() == hours[1]
    kafka.load(window=WindowRequest(interval=Span(T0, T0 + HOUR), backfill=True))
    assert kafka.ids() == hours[0] + hours[1]
    kafka.load()
    assert kafka.ids() == hours[0] + hours[1] + hours[2]


def test_a_record_dated_2099_stalls_no_window(kafka):
    first = kafka.put(1, at=T0) + kafka.put(1, at=YEAR_2099) + kafka.put(1, at=T0 + 1)
    second = kafka.put(1, at=YEAR_2099) + kafka.put(1, at=T0 + HOUR)
    kafka.put(1, at=T0 + 2 * HOUR)
    kafka.load(T0, T0 + HOUR)
    assert kafka.ids() == first
    kafka.load(T0 + HOUR, T0 + 2 * HOUR)
    assert kafka.ids() == first + second


@mock_only
@pytest.mark.parametrize("start", ["latest", T0], ids=["latest", "a time"])
def test_a_new_partition_is_read_whole(kafka, start):
    kafka.partitions = 2
    kafka.load(start)
    kafka.partitions = 4
    sent = kafka.put(2, 3, at=T0 - HOUR) + kafka.put(2, 3) + kafka.put(1)
    kafka.load()
    assert kafka.ids() == sent


def test_lists_and_patterns_pick_up_new_topics(kafka):
    kafka.put(1)
    kafka.put(1, topic=kafka.create_topic(f"other-{kafka.topic}"))
    pattern = {"pattern": f"{kafka.topic}.*"}
    kafka.load("latest", source=pattern)
    sent = kafka.put(2) + kafka.put(2, topic=kafka.create_topic(f"{kafka.topic}-b"))
    kafka.load("latest", source=pattern)
    assert kafka.ids() == sent
    sent += kafka.put(1, topic=f"{kafka.topic}-b")
    kafka.load(source={"topics": [kafka.topic, f"{kafka.topic}-b"]})
    assert kafka.ids() == sent
    with pytest.raises(ConfigError, match="no topic 'nowhere'"):
        kafka.load(source={"topics": ["nowhere"]})


def test_markers_aborted_records_and_a_last_tombstone(kafka):
    producer = kafka.transactional()
    producer.begin_transaction()
    sent = kafka.put(2, producer=producer) + kafka.put(1, 1, producer=producer)
    producer.commit_transaction()
    producer.begin_transaction()
    kafka.hidden |= set(kafka.send([{"id": -1}] * 3, producer=producer))
    producer.abort_transaction()
    sent += kafka.put(1, 2)
    kafka.send([None], 2, key="gone")
    kafka.load(tuning=Tuning(page_size=2))
    assert kafka.ids() == sent

    producer.begin_transaction()
    kafka.unstable[1] = kafka.send([{"id": 100}], 1, producer=producer)[0][2]
    behind = kafka.put(1, 1)
    kafka.load()
    assert kafka.ids() == sent
    producer.commit_transaction()
    kafka.unstable.clear()
    # A broker writes the markers after it has answered.
    for _ in range(20):
        if kafka.load().counts["rows"]:
            break
    assert kafka.ids() == [*sent, *behind, 100]


@mock_only
def test_compacted_gaps_keep_the_true_offsets(kafka):
    kafka.put(30)
    kept = [4, 5, 17, 18, 19, 20, 26]
    kafka.hidden |= {(kafka.topic, 0, offset) for offset in range(30) if offset not in kept}
    kafka.load(tuning=SMALL_STEPS, shaping=Shaping(metadata=["offset"]))
    assert sorted((row["id"], row["offset"]) for row in kafka.rows()) == [(number, number) for number in kept]


@mock_only
@pytest.mark.parametrize("start", [None, "latest"])
def test_offsets_lost_to_retention_fail_the_run(kafka, start):
    early = kafka.put(2)
    kafka.load(start)
    early = [] if start else early
    # The mock keeps about 5 MB of a partition.
    sent = [number for _ in range(14) for number in kafka.put(1, pad="x" * 500_000)]
    for _ in range(2):
        with pytest.raises(ExpiredError, match="expired"):
            kafka.load(start)
    assert kafka.load(start, on_expired="skip").lost
    last = kafka.put(1)
    kafka.load(start)
    kept = len(kafka.ids()) - len(early) - 1
    assert 5 < kept < len(sent)
    assert kafka.ids() == early + sent[-kept:] + last
    # To a first run, what is gone was never owed.
    assert kafka.load(table="logs.new").counts["rows"] == kept + 1
    # To one that names a time before the oldest record, it was.
    with pytest.raises(ExpiredError):
        kafka.load(int(time.time()) - 3600, table="logs.dated")
    kafka.load(int(time.time()) - 3600, table="logs.dated", on_expired="skip")
    assert kafka.ids("logs.dated") == kafka.ids("logs.new")


@mock_only
def test_a_topic_that_is_shorter_than_its_ledger_is_refused(kafka):
    kafka.put(5)
    kafka.load()
    kafka.unstable[0] = 2
    with pytest.raises(LedgerError, match="made again"):
        kafka.load()


def test_the_group_mirrors_the_ledger_and_never_steers_it(kafka):
    sent = kafka.put(3) + kafka.put(2, 1)
    kafka.group_offsets(kafka.topic, {1: 50})
    kafka.load(source=group(kafka))
    assert kafka.group_offsets(kafka.topic) == {0: 3, 1: 50, 2: 0, 3: 0}
    kafka.group_offsets(kafka.topic, {0: 0})
    sent += kafka.put(1, 1)
    kafka.load("consumer_group", source=group(kafka))
    assert kafka.ids() == sent


@pytest.mark.parametrize(("fallback", "expected"), [(None, [3, 4, 5, 6, 7]), ("latest", [3, 4, 7])])
def test_a_takeover_starts_at_the_groups_offsets(kafka, fallback, expected):
    kafka.put(5, at=T0)
    kafka.put(2, 1, at=T0)
    kafka.group_offsets(kafka.topic, {0: 3})
    kafka.load("consumer_group", source=group(kafka, fallback=fallback))
    kafka.put(1, 1, at=1)
    kafka.load("consumer_group", source=group(kafka, fallback=fallback))
    kafka.load("earliest")
    assert kafka.ids() == expected


def test_a_group_that_still_moves_is_not_taken_over(kafka, monkeypatch):
    kafka.put(5)
    kafka.group_offsets(kafka.topic, {0: 1})
    monkeypatch.setattr("airflow_provider_sls.stopping.Stop.sleep", lambda *_: kafka.group_offsets(kafka.topic, {0: 2}))
    with pytest.raises(ConfigError, match="still moving"):
        kafka.load("consumer_group", source=group(kafka, quiet_seconds=1))


def test_the_later_offset_wins_whatever_the_order_of_loading(kafka):
    for hour in range(3):
        kafka.send([{"id": 1, "v": hour * 10 + nth} for nth in range(5)], at=T0 + hour * HOUR)
    keyed = Shaping(transforms=[Transform(primary_keys="id")])
    for hour in (1, 2, 0):
        kafka.load(T0 + hour * HOUR, T0 + (hour + 1) * HOUR, shaping=keyed)
    assert kafka.rows() == [{"id": 1, "v": 24}]


def test_a_reload_replaces_a_windows_rows(kafka):
    sent = kafka.put(2, at=T0) + kafka.put(2, at=T0 + HOUR)
    kafka.load(T0, T0 + HOUR)
    kafka.load()
    kafka.load(T0, T0 + HOUR, reload=True, shaping=Shaping(transforms=[Transform(projection="id, 'new' AS pad")]))
    assert sorted((row["id"], row["pad"]) for row in kafka.rows()) == list(
        zip(sent, ["new", "new", "", ""], strict=True)
    )
