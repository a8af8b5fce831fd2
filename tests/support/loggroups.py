"""Log groups written byte by byte, and read by the protobuf library, to hold the codec against."""

from collections import Counter
from functools import cache

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from airflow_provider_sls.engine.formats.keys import MAX_COLUMNS, MAX_KEY_BYTES, column_name, map_key
from airflow_provider_sls.engine.formats.loggroups.dialects import SLS

NOW = 1_790_000_000


def varint(number, padding=0):
    number &= 2**64 - 1
    septets = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)] + [0] * padding
    return bytes([septet | 0x80 for septet in septets[:-1]] + septets[-1:])


def delimited(number, body):
    body = body.encode() if isinstance(body, str) else body
    return varint(number << 3 | 2) + varint(len(body)) + body


def pair(number, key, value):
    return delimited(number, delimited(1, key) + delimited(2, value))


def log(*contents, time=NOW, nanos=None, dialect=SLS):
    body = b"\x08" + varint(time) + b"".join(pair(2, key, value) for key, value in contents)
    if nanos is not None:
        body += varint(dialect.nanos << 3 | 5) + nanos.to_bytes(4, "little")
    return delimited(1, body)


def group(*logs, tags=(), dialect=SLS, **strings):
    fields = [delimited(getattr(dialect, name), value) for name, value in strings.items()]
    return delimited(1, b"".join([*logs, *fields, *(pair(dialect.tags, key, value) for key, value in tags)]))


@cache
def _page_class(name):
    """The service's messages with bytes for strings, so that invalid UTF-8 parses."""
    sls = name == "SLS"
    field = descriptor_pb2.FieldDescriptorProto
    optional, repeated = field.LABEL_OPTIONAL, field.LABEL_REPEATED
    needed = field.LABEL_REQUIRED if sls else optional
    strings = {"topic": 3, "source": 4} if sls else {"source": 2, "path": 4, "flow": 5}
    messages = {
        "Pair": [("key", 1, needed, field.TYPE_BYTES), ("value", 2, needed, field.TYPE_BYTES)],
        "Log": [
            ("time", 1, needed, field.TYPE_UINT32 if sls else field.TYPE_INT64),
            ("contents", 2, repeated, "Pair"),
            ("nanos", 4 if sls else 3, optional, field.TYPE_FIXED32),
        ],
        "Group": [
            ("logs", 1, repeated, "Log"),
            ("tags", 6 if sls else 3, repeated, "Pair"),
            *((string, number, optional, field.TYPE_BYTES) for string, number in strings.items()),
        ],
        "Page": [("groups", 1, repeated, "Group")],
    }
    file = descriptor_pb2.FileDescriptorProto(name="page.proto")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for field_name, number, label, kind in fields:
            typed = {"type": field.TYPE_MESSAGE, "type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=field_name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Page"))


def parse(dialect, page):
    """The page's groups, or None if it is damaged."""
    try:
        message = _page_class(dialect.name).FromString(page)
    except DecodeError:
        return None
    return list(message.groups) if message.IsInitialized() else None


def time_of(dialect, entry):
    nanos = entry.nanos if entry.HasField("nanos") else None
    if dialect is SLS or entry.time < 10**10:
        return entry.time, nanos if nanos is None or nanos < 2**31 else nanos - 2**32
    if entry.time < 10**15:
        return entry.time // 1000, entry.time % 1000 * 10**6 + entry.nanos % 10**6
    return divmod(entry.time, 10**9)


def _counted(pairs):
    seen = Counter()
    for key, value in pairs:
        seen[key] += 1
        yield key, seen[key], value


def _row(dialect, owner, entry, columns, limit):
    originals = {}

    def text(name, value):
        readable = value.decode(errors="replace")
        if readable.encode() != value:
            originals[name] = value
        return readable

    row, extra = {}, []
    for key, nth, value in _counted((content.key, content.value) for content in entry.contents):
        name = column_name(key, nth)
        if name in columns or (len(columns) < limit and len(key) <= MAX_KEY_BYTES):
            columns.add(name)
            row[name] = text(name, value)
        else:
            extra.append((map_key(key, nth), text(f"__extra__[{map_key(key, nth)}]", value)))
    tags = [(tag.key, tag.value) for tag in owner.tags]
    if dialect is SLS:
        row["__topic__"] = text("__topic__", owner.topic)
    else:
        tags[:0] = [tag for tag in [(b"__path__", owner.path), (b"__context_flow__", owner.flow)] if tag[1]]
    row["__timestamp__"], row["__time_ns_part__"] = time_of(dialect, entry)
    row["__source__"] = text("__source__", owner.source)
    named = [(map_key(key, nth), value) for key, nth, value in _counted(tags)]
    row["__tag__"] = [(name, text(f"__tag__[{name}]", value)) for name, value in named]
    row["__extra__"], row["__invalid_utf8__"] = extra or None, sorted(originals.items()) or None
    return {name: value for name, value in row.items() if value is not None}


def expected_rows(dialect, page, known=(), limit=MAX_COLUMNS):
    """What `rows_of` should give for the page, or None if it is damaged."""
    groups, columns = parse(dialect, page), set(known)
    if groups is None:
        return None
    return [_row(dialect, owner, entry, columns, limit) for owner in groups for entry in owner.logs]


def rows_of(batches):
    """Validate batches, and return their rows without the NULLs."""
    rows = []
    for batch in batches:
        batch.validate(full=True)
        rows += batch.to_pylist() if batch.num_columns else [{}] * batch.num_rows
    return [
        {
            name: sorted(value) if name == "__invalid_utf8__" else value
            for name, value in row.items()
            if value is not None
        }
        for row in rows
    ]


def unordered(rows):
    """The rows with dicts for their maps, whose order means nothing."""
    return [{name: dict(value) if isinstance(value, list) else value for name, value in row.items()} for row in rows]
