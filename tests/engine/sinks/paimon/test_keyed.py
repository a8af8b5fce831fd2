"""In a primary-key table the later log wins, whatever the order of loading."""

import signal

import pytest

from airflow_provider_sls.engine.jobs.options import Tuning
from airflow_provider_sls.engine.jobs.shaping import Schema, Shaping, Transform
from airflow_provider_sls.engine.result import Result
from airflow_provider_sls.engine.sinks.paimon.layout import Layout
from airflow_provider_sls.errors import TableError
from tests.support.lake import create_table, expire_snapshots, foreign_commit, open_table, snapshot_ids, table_directory
from tests.support.processes import Runner, race
from tests.support.world import SMALL_STEPS, T0, TABLE

KEYED = Shaping(transforms=[Transform(primary_keys="k")])


@pytest.fixture(params=["native", "python"])
def keyed(request):
    """Options for a keyed table under each writer."""
    options = {} if request.param == "native" else {"write.native.enabled": "false"}
    return {"shaping": KEYED, "layout": Layout(options=options)}


def latest(world):
    rows = world.rows()
    assert len(rows) == len({row["k"] for row in rows})
    return {row["k"]: row["id"] for row in rows}


def expected(world):
    return {log.contents["k"]: log.contents["id"] for log in world.store.logs()}


def fill_through_a_split(world):
    """Each key keeps to its shard, and then to that shard's child, as with a hash key."""
    for second in range(0, 90, 3):
        world.put(T0 + second, 2, shard=0, k=f"k{second % 4}")
    world.put(T0 + 90, shard=0, k="moves")
    child, _ = world.store.split(0, at=T0 + 90)
    world.put(T0 + 90, shard=child, k="moves")
    for second in range(91, 200, 13):
        world.put(T0 + second, 2, shard=child, k=f"k{second % 2}")
    # Keys that move between shards are ordered by the minute.
    world.put(T0 + 200, shard=child, k="hops")
    world.put(T0 + 240, shard=1, k="hops")


@pytest.mark.parametrize(
    "cuts", [[(0, 300)], [(230, 300), (91, 230), (50, 91), (7, 50), (0, 300)]], ids=["one", "back"]
)
def test_the_later_log_wins_across_splits_and_backfills(world, keyed, cuts):
    fill_through_a_split(world)
    for start, stop in cuts:
        world.load(T0 + start, T0 + stop, tuning=Tuning(page_size=3), **keyed)
    assert latest(world) == expected(world)


def test_the_later_log_wins_among_racing_runs(world, keyed):
    fill_through_a_split(world)
    windows = [(100, 300), (0, 300), (40, 120)]
    results = race([world.job(T0 + start, T0 + stop, tuning=SMALL_STEPS, **keyed) for start, stop in windows])
    assert all(isinstance(result, Result) for result in results), results
    assert latest(world) == expected(world)


def test_the_users_own_sequence_field_wins(world):
    world.store.put([{"k": "a", "id": "newest", "version": "10"}, {"k": "a", "id": "older", "version": "9"}], at=T0)
    rule = Transform(primary_keys="k", table_options={"sequence.field": "version"})
    world.load(T0, T0 + 1, shaping=Shaping(transforms=[rule], schema=Schema(fixed_types="version INT")))
    assert latest(world) == {"a": "newest"}


def test_rows_are_visible_with_deletion_vectors(world, keyed):
    keyed["layout"] = Layout(options={**keyed["layout"].options, "deletion-vectors.enabled": "true"})
    for second in range(2):
        world.put(T0 + second, k="a")
        world.load(T0, T0 + second + 1, **keyed)
    assert latest(world) == expected(world)


def test_partition_columns_join_the_key(world):
    world.put(T0, k="a", day="1")
    world.put(T0, k="a", day="2")
    world.load(T0, T0 + 1, shaping=Shaping(transforms=[Transform(primary_keys="k", partition_keys="day")]))
    assert (open_table(world.warehouse, TABLE).primary_keys, world.table().num_rows) == (["k", "day"], 2)


def test_an_existing_keyed_table_is_taken_over(world):
    create_table(world.warehouse, TABLE, {"k": "string", "id": "string"}, primary_keys=["k"], options={"bucket": "2"})
    foreign_commit(world.warehouse, TABLE, [{"k": "k0", "id": "theirs"}, {"k": "kept", "id": "theirs"}])
    fill_through_a_split(world)
    world.load(T0 + 100, T0 + 300)
    world.load(T0, T0 + 100)
    assert latest(world) == expected(world) | {"kept": "theirs"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"bucket": "-1"}, "fixed number"), ({"bucket": "-2"}, "fixed number"), ({"merge-engine": "first-row"}, "unseen")],
)
def test_a_table_that_could_hide_or_double_rows_is_refused(world, options, cause):
    world.put(T0, k="a")
    with pytest.raises(TableError, match=cause):
        world.load(T0, T0 + 1, shaping=KEYED, layout=Layout(options=options))


def test_a_key_cannot_change(world):
    world.put(T0, k="a")
    world.load(T0, T0 + 1)
    with pytest.raises(TableError, match="key cannot change"):
        world.load(T0, T0 + 2, shaping=KEYED)


def test_a_frozen_writer_leaves_no_hint_at_an_expired_snapshot(world):
    world.fill(stop=T0 + 180, k="a", shard=0)
    zombie = Runner(world.job(T0, T0 + 60, shaping=KEYED), "before replace LATEST", 2, signal.SIGSTOP)
    assert zombie.wait_frozen()
    for stop in (120, 180):
        world.load(T0, T0 + stop, shaping=KEYED)
    expire_snapshots(world.warehouse, TABLE)
    zombie.wake()
    assert isinstance(zombie.finish(), Result)
    hint = table_directory(world.warehouse, TABLE) / "snapshot/LATEST"
    assert int(hint.read_text()) == snapshot_ids(world.warehouse, TABLE)[-1]


def test_a_hint_at_an_expired_snapshot_is_mended(world):
    world.fill(stop=T0 + 180, k="a", shard=0)
    for stop in (60, 120):
        world.load(T0, T0 + stop, shaping=KEYED)
    expire_snapshots(world.warehouse, TABLE)
    (table_directory(world.warehouse, TABLE) / "snapshot/LATEST").write_text("1")
    world.load(T0, T0 + 180, shaping=KEYED)
    assert latest(world) == expected(world)
