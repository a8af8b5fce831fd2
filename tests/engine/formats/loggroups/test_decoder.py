import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from aliyun.log.proto import LogGroupList
from hypothesis import given, settings
from hypothesis import strategies as st
from volcengine.tls import log_pb2

from airflow_provider_sls.engine.formats.keys import KeyColumns
from airflow_provider_sls.engine.formats.loggroups import decoder
from airflow_provider_sls.engine.formats.loggroups.decoder import Decoder
from airflow_provider_sls.engine.formats.loggroups.dialects import SLS, TLS
from airflow_provider_sls.errors import ConfigError, CorruptPageError
from tests.support.loggroup_strategies import pages
from tests.support.loggroups import NOW, delimited, expected_rows, group, log, pair, rows_of, varint

quick = settings(max_examples=60)
dialects = pytest.mark.parametrize("dialect", [SLS, TLS], ids=["sls", "tls"])


def decode(page, dialect=SLS, known=(), limit=1000, **options):
    return list(Decoder(dialect, KeyColumns(known, limit), **options).decode(page))


def check(page, dialect=SLS, known=(), limit=1000):
    expected = expected_rows(dialect, page, known, limit)
    if expected is None:
        with pytest.raises(CorruptPageError):
            decode(page, dialect, known, limit)
    else:
        assert rows_of(decode(page, dialect, known, limit)) == expected


def test_a_page_from_the_sls_sdk():
    page = LogGroupList()
    written = page.LogGroups.add(Topic="nginx", Source="10.0.0.1")
    written.LogTags.add(Key="zone", Value="b")
    first = written.Logs.add(Time=NOW, Time_ns=5)
    first.Contents.add(Key="Host", Value="例")
    first.Contents.add(Key="host", Value="")
    written.Logs.add(Time=NOW + 1)
    (batch,) = decode(pa.py_buffer(page.SerializeToString()))
    assert list(batch.to_pydict().items()) == [
        ("Host", ["例", None]),
        ("host", ["", None]),
        ("__timestamp__", [NOW, NOW + 1]),
        ("__time_ns_part__", [5, None]),
        ("__topic__", ["nginx"] * 2),
        ("__source__", ["10.0.0.1"] * 2),
        ("__tag__", [[("zone", "b")]] * 2),
    ]
    text = pa.string()
    assert batch.schema.types == [text, text, pa.int64(), pa.int32(), text, text, pa.map_(text, text)]


def test_a_page_from_the_tls_sdk():
    page = log_pb2.LogGroupList()
    written = page.log_groups.add(source="10.0.0.1", filename="/app.log", context_flow="f")
    written.log_tags.add(key="__path__", value="other")
    for time in (NOW, NOW * 1000 + 7, NOW * 10**9 + 7):
        written.logs.add(time=time).contents.add(key="a", value="")
    (batch,) = decode(page.SerializeToString(), TLS)
    assert batch.to_pydict() == {
        "a": [""] * 3,
        "__timestamp__": [NOW] * 3,
        "__time_ns_part__": [None, 7_000_000, 7],
        "__topic__": [None] * 3,
        "__source__": ["10.0.0.1"] * 3,
        "__tag__": [[("__path__", "/app.log"), ("__context_flow__", "f"), ("__path__#2", "other")]] * 3,
    }


@dialects
@quick
@given(st.data(), st.sampled_from([0, 3, 1000]), st.sampled_from([(), ("a#2", "b", "rowkind")]))
def test_valid_pages_read_as_protobuf_reads_them(dialect, data, limit, known):
    page = data.draw(pages(dialect))
    assert rows_of(decode(page, dialect, known, limit)) == expected_rows(dialect, page, known, limit)


@dialects
@quick
@given(st.data())
def test_damaged_pages_are_refused_where_protobuf_refuses_them(dialect, data):
    page = data.draw(pages(dialect))
    at = data.draw(st.integers(0, len(page)))
    check(page[:at] + data.draw(st.binary(max_size=2)) + page[at + data.draw(st.integers(0, 3)) :], dialect)


@dialects
def test_every_byte_of_a_steady_page_matters(dialect):
    """Repeated logs with more after them take the quick path, which must be as strict as the general one."""
    entry = log(("a", "1"), ("k" * 40, "v" * 130), nanos=9, dialect=dialect)
    page = group(entry * 4, dialect=dialect)
    for at, change in itertools.product(range(3 + len(entry), 3 + 2 * len(entry)), (1, 0x80)):
        check(page[:at] + bytes([page[at] ^ change]) + page[at + 1 :], dialect)


@pytest.mark.parametrize(
    "body",
    [b"", b"\x08\x01" + delimited(2, delimited(1, "key")), b"\x08\x01\x7b\x73\x7c\x74", b"\x08" + b"\x80" * 10 + b"\0"],
    ids=["no time", "no value", "crossed groups", "long varint"],
)
def test_damage_inside_a_log(body):
    with pytest.raises(CorruptPageError, match="SLS log groups"):
        decode(group(log(("a", "1")), delimited(1, body)))


@pytest.mark.parametrize(("page", "stated"), [(b"", 1), (group(log()), 0), (group(log()) + group(), 1)])
def test_a_page_with_another_count_than_stated_gives_no_rows(page, stated):
    with pytest.raises(CorruptPageError, match=f"announced {stated}"):
        next(Decoder(SLS, KeyColumns()).decode(page, stated))


def test_a_decoder_is_sound_after_a_damaged_page():
    reader, good = Decoder(SLS, KeyColumns()), group(log(("a", "1"), ("b", "2")) * 20)
    with pytest.raises(CorruptPageError):
        list(reader.decode(good + group(delimited(1, pair(2, "a", "1") + b"\xff"))))
    assert rows_of(reader.decode(good, 1)) == expected_rows(SLS, good)


def test_only_the_metadata_asked_for():
    page = group(log(("a", "1")), topic=b"\xff", source="s")
    assert rows_of(decode(page, metadata=["__source__"])) == [{"a": "1", "__source__": "s"}]
    assert rows_of(decode(group(log(), log()), metadata=())) == [{}, {}]
    with pytest.raises(ConfigError, match="__time__"):
        decode(page, metadata=["__time__"])


def test_columns_follow_the_run_and_later_keys_go_to_extra():
    page = group(log(("c", "1"), ("d", "2"), ("a", "3"), ("d", "4"), ("a", "5")), log(("c", "6")))
    (batch,) = decode(page, known=["a", "b"], limit=3, metadata=())
    assert list(batch.to_pydict().items()) == [
        ("a", ["3", None]),
        ("c", ["1", "6"]),
        ("__extra__", [[("d", "2"), ("d#2", "4"), ("a#2", "5")], None]),
    ]


def test_invalid_utf8_stays_readable_and_recoverable():
    page = group(log(("a", b"x\xe6\x97"), ("b", b"\xa5y")), log(("a", "日"))) + group(log(), tags=[("t", b"\xff")])
    (batch,) = decode(page, metadata=["__tag__"])
    assert batch.to_pydict() == {
        "a": ["x\ufffd", "日", None],
        "b": ["\ufffdy", None, None],
        "__tag__": [[], [], [("t", "\ufffd")]],
        "__invalid_utf8__": [[("a", b"x\xe6\x97"), ("b", b"\xa5y")], None, [("__tag__[t]", b"\xff")]],
    }


def test_a_character_split_between_rows_is_invalid_in_both():
    check(group(log(("a", b"\xe6\x97")), log(("a", b"\xa5"))))


def test_utf8_is_judged_as_python_judges_it():
    edges = b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5"
    reader = Decoder(SLS, KeyColumns(), metadata=())
    for nth, (lead, second, rest) in enumerate(itertools.product(edges, edges, (b"", b"\x80", b"\x80\xbf", b"a"))):
        value = b"." * (nth % 67) + bytes([lead, second]) + rest
        (row,) = rows_of(reader.decode(group(log(("a", value)))))
        assert row["a"] == value.decode(errors="replace")
        assert ("__invalid_utf8__" in row) == (row["a"].encode() != value)


def test_keys_and_values_of_every_length():
    lengths = [*range(70), 126, 127, 128, 129, 255, 256, 257, 1024, 1025, 16370, 16383, 16384, 1 << 20]
    contents = [("k" * length + end, "v" * length + end) for length in lengths for end in ("", "!", "?")]
    check(group(log(*contents), log(*contents), log(*reversed(contents)), tags=contents))


def test_one_key_repeated_past_the_limit():
    check(group(log(*(("k", str(nth)) for nth in range(5000))), tags=[("t", "")] * 5000), limit=50)


def test_distinct_keys_leave_nothing_behind():
    columns = KeyColumns(limit=20)
    page = group(*(log(*((f"k{row}.{nth}", "v") for nth in range(10))) for row in range(2000)))
    assert rows_of(Decoder(SLS, columns).decode(page)) == expected_rows(SLS, page, limit=20)
    assert len(columns.names) == 20


def test_small_batches_hold_the_same_rows(monkeypatch):
    monkeypatch.setattr(decoder, "BATCH_BYTES", 2000)
    rng = random.Random(0)
    logs = [log(*((f"k{rng.randrange(40)}", rng.randbytes(3)) for _ in range(6))) for _ in range(300)]
    page = group(*logs[:200], tags=[("t", "1"), ("t", "2")]) + group(*logs[200:], topic="b")
    assert len(decode(page)) > 10
    check(page, limit=30)


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda: group(b"".join(log((f"k{nth}", "")) for nth in range(1000)) * 30), 30_000),
        (lambda: group(log() * 60_000, log(*((f"k{nth}", "") for nth in range(1000)))), 60_001),
        (lambda: group(log() * 200, tags=[("t", "v" * 1_000_000)]), 200),
        (lambda: group(log()) * 200_000, 200_000),
    ],
    ids=["sparse keys", "a wide log last", "a large tag", "tiny groups"],
)
def test_batches_stay_small(make, count):
    sizes = [(len(batch), batch.get_total_buffer_size()) for batch in Decoder(SLS, KeyColumns()).decode(make())]
    assert sum(rows for rows, _ in sizes) == count
    assert max(size for _, size in sizes) < 20 << 20


def test_batches_own_their_memory_and_little_more():
    reader = Decoder(SLS, KeyColumns())
    original = group(*(log(("a", f"{nth:050}"), ("b", "x")) for nth in range(5000)), tags=[("t", "v")])
    page = bytearray(original)
    (batch,) = reader.decode(pa.py_buffer(page))
    page[:] = bytes(len(page))
    list(reader.decode(group(log(("a", "other")) * 5000)))
    assert rows_of([batch]) == expected_rows(SLS, original)
    assert batch.get_total_buffer_size() < 1.02 * batch.nbytes


def test_threads_put_a_key_in_the_same_place():
    columns = KeyColumns(limit=60)
    parts = [group(*(log((f"k{(nth * step) % 101}", "v")) for nth in range(500))) for step in (1, 7, 50)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda page: rows_of(Decoder(SLS, columns).decode(page)), parts))
    assert results == [expected_rows(SLS, page, columns.names, 60) for page in parts]


def test_a_length_past_two_gigabytes_is_damage():
    with pytest.raises(CorruptPageError):
        decode(b"\x0a" + varint(2**64 - 11) + bytes(20))
