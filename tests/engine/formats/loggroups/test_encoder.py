import time

import pyarrow as pa
import pytest
from aliyun.log.proto import LogGroup
from hypothesis import given, settings
from hypothesis import strategies as st
from volcengine.tls import log_pb2

from airflow_provider_sls.engine.formats.keys import KeyColumns
from airflow_provider_sls.engine.formats.loggroups import encoder
from airflow_provider_sls.engine.formats.loggroups.decoder import Decoder
from airflow_provider_sls.engine.formats.loggroups.dialects import SLS, TLS
from airflow_provider_sls.errors import ConfigError, DirtyDataError
from tests.support.loggroup_strategies import pages
from tests.support.loggroups import NOW, expected_rows, group, log, parse, unordered

TEXT_MAP = pa.map_(pa.string(), pa.string())


def encode(batch, dialect=SLS, max_bytes=1 << 20, max_logs=4096, **options):
    batch = pa.record_batch(batch) if isinstance(batch, dict) else batch
    return list(encoder.encode(dialect, batch, max_bytes=max_bytes, max_logs=max_logs, **options))


def joined(groups):
    return b"".join(one.listed for one in groups)


def contents(groups):
    logs = [entry for owner in parse(SLS, joined(groups)) for entry in owner.logs]
    return [[(content.key, content.value) for content in entry.contents] for entry in logs]


def sample():
    tags = pa.array([[("__path__", "/app.log"), ("zone", "b")]], TEXT_MAP)
    metadata = {"__time_ns_part__": [7_000_000], "__topic__": ["nginx"], "__source__": ["10.0.0.1"], "__tag__": tags}
    return {"host": ["例"], "__timestamp__": [NOW], **metadata}


def test_sls_groups_are_byte_for_byte_the_sdks():
    expected = LogGroup(Topic="nginx", Source="10.0.0.1")
    expected.Logs.add(Time=NOW, Time_ns=7_000_000).Contents.add(Key="host", Value="例")
    expected.LogTags.add(Key="__path__", Value="/app.log")
    expected.LogTags.add(Key="zone", Value="b")
    assert [bytes(one.data) for one in encode(sample())] == [expected.SerializeToString()]


def test_the_tls_sdk_reads_tls_groups():
    expected = log_pb2.LogGroupList()
    written = expected.log_groups.add(source="10.0.0.1", filename="/app.log")
    written.logs.add(time=NOW * 1000 + 7).contents.add(key="host", value="例")
    written.log_tags.add(key="zone", value="b")
    written.log_tags.add(key="__topic__", value="nginx")
    assert log_pb2.LogGroupList.FromString(joined(encode(sample(), TLS))) == expected


@pytest.mark.parametrize("dialect", [SLS, TLS], ids=["sls", "tls"])
@settings(max_examples=50)
@given(st.data(), st.sampled_from([0, 3, 1000]), st.sampled_from([(), ("a#2", "a#3")]), st.integers(0, 2))
def test_decoded_pages_come_back(dialect, data, limit, known, skipped):
    page = data.draw(pages(dialect))
    batches = Decoder(dialect, KeyColumns(known, limit)).decode(page)
    copy = b"".join(joined(encode(batch.slice(skipped), dialect, max_bytes=300)) for batch in batches)
    assert unordered(expected_rows(dialect, copy)) == unordered(expected_rows(dialect, page))[skipped:]


def test_a_group_ends_where_its_metadata_changes():
    tags = [[("a", "1")], [("a", "1")], [("a", "2")], [("b", "2")], [], None, None, None]
    batch = {
        "__tag__": pa.array(tags, TEXT_MAP),
        "__topic__": ["t"] * 6 + ["u"] * 2,
        "__source__": [None, ""] + [None] * 5 + ["s"],
    }
    assert [list(one.rows) for one in encode(batch)] == [[0, 1], [2], [3], [4, 5], [6], [7]]


def test_groups_are_as_full_as_their_limits_allow():
    batch = {"a": ["v" * 30] * 10, "__timestamp__": [NOW] * 10, "__topic__": ["t"] * 10}
    four = len(encode(batch, max_logs=4)[0].listed)
    assert [len(one.rows) for one in encode(batch, max_logs=4)] == [4, 4, 2]
    assert [len(one.rows) for one in encode(batch, max_bytes=four)] == [4, 4, 2]
    assert [len(one.rows) for one in encode(batch, max_bytes=four - 1)] == [3, 3, 3, 1]
    assert [len(one.rows) for one in encode(batch, max_bytes=1)] == [1] * 10


def test_a_large_batch_keeps_its_row_numbers(monkeypatch):
    monkeypatch.setattr(encoder, "SLICE_BYTES", 2000)
    groups = encode({"a": [str(row) for row in range(100)]})
    assert len(groups) > 1
    for one in groups:
        assert contents([one]) == [[(b"a", b"%d" % row)] for row in one.rows]
    assert [row for one in groups for row in one.rows] == list(range(100))


def test_nulls_are_left_out_or_written_empty():
    batch = {
        "a": ["1", None],
        "a#2": pa.nulls(2),
        "__extra__": pa.array([[("b", None), ("a#3", None)], None], TEXT_MAP),
    }
    assert contents(encode(batch)) == [[(b"a", b"1")], []]
    assert contents(encode(batch, write_nulls=True)) == [[(b"a", b"1"), (b"b", b"")], [(b"a", b"")]]


def test_other_scalars_are_written_as_text():
    batch = {
        "n": [5],
        "big": pa.array(["x"], pa.large_string()),
        "raw": [b"\xff"],
        "d": pa.array(["y"]).dictionary_encode(),
    }
    assert contents(encode(batch)) == [[(b"n", b"5"), (b"big", b"x"), (b"raw", b"\xff"), (b"d", b"y")]]


def test_a_masked_value_does_not_get_its_bytes_back():
    (batch,) = Decoder(SLS, KeyColumns()).decode(group(log(("card", b"4111\xff"), ("note", b"\xfe"))))
    masked = batch.set_column(0, "card", pa.array(["****"]))
    assert contents(encode(masked)) == [[(b"card", b"****"), (b"note", b"\xfe")]]


def test_a_row_without_a_time_gets_the_present():
    before = int(time.time())
    (only,) = encode({"__timestamp__": [5, None]})
    assert only.earliest == 5
    assert before <= only.latest <= time.time()


@pytest.mark.parametrize(("dialect", "seconds"), [(SLS, -1), (SLS, 2**32), (SLS, NOW * 1000), (TLS, NOW * 1000)])
def test_a_time_that_does_not_fit_names_its_row(dialect, seconds):
    with pytest.raises(DirtyDataError, match=f"Row 1 has the time {seconds}"):
        encode({"__timestamp__": [NOW, seconds]}, dialect)


@pytest.mark.parametrize(
    ("name", "column"), [("a", [[1]]), ("__timestamp__", pa.array([1], pa.timestamp("ms"))), ("__tag__", ["a=b"])]
)
def test_a_column_of_the_wrong_type_is_named(name, column):
    with pytest.raises(ConfigError, match=name):
        encode({name: column})


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(ConfigError, match="'a'"):
        encode(pa.record_batch([["1"], ["2"]], names=["a", "a"]))
