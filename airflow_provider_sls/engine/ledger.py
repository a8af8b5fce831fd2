"""The record of what is loaded. docs/guarantees.md describes its format, which released tables depend on."""

import json
import uuid
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from airflow_provider_sls.engine import spans
from airflow_provider_sls.engine.slices import Edge, Loss, Range, Replan, Slice, follows, join
from airflow_provider_sls.engine.spans import Span
from airflow_provider_sls.errors import LedgerError
from airflow_provider_sls.services.streams import Shard
from airflow_provider_sls.times import format_time

VERSION = 1

# A shard's creation and its logs' receive times come from different clocks.
BIRTH_MARGIN = 300
# How long a new shard of unknown age may have existed before any run saw it.
LISTING_MARGIN = 3600


@dataclass(frozen=True)
class Entry:
    """What a run adds to the ledger in one commit. Without slices it can be recorded any number of times."""

    source: str
    created: int | None
    writer: str
    selection: str
    shards: Sequence[Shard] = ()
    wanted: Sequence[Span] = ()
    floor: int | None = None
    # The floor is the first time from `floor` on that gets covered, since older logs expire while a run starts.
    floor_floats: bool = False
    slices: Sequence[Slice] = ()
    losses: Sequence[Loss] = ()
    sealed: Mapping[int, int] = field(default_factory=dict)
    # For a takeover: by shard, the edge or time before which another consumer has loaded everything.
    elsewhere: Mapping[int, Edge | int] = field(default_factory=dict)
    # By shard, the edge at a new writer's floor, if its time alone would not find the cursor again.
    pins: Mapping[int, Edge] = field(default_factory=dict)


class _Part(BaseModel):
    # A field that this release does not know would be dropped by its next commit.
    model_config = ConfigDict(extra="forbid")


class ShardLedger(_Part):
    born: int = 0
    key: str = ""
    sealed: int | None = None
    ranges: list[Range] = []
    # Time that needs no reading but has no cursors: it was lost, or had no rows beside a range that was forgotten.
    closed: list[Span] = []
    # Another consumer loaded all before this time.
    elsewhere: int | None = None
    # Edges that other tables' ranges end at. Slices must end there too.
    cuts: list[Edge] = []

    def settled(self) -> list[Span]:
        """The time that needs no reading: loaded here or elsewhere, given up, or before the shard's birth."""
        owed_from = max(self.born - BIRTH_MARGIN, self.elsewhere or 0)
        return spans.union(spans.before(owed_from), (each.span for each in self.ranges), self.closed)

    def edges(self) -> list[Edge]:
        return sorted([*self.cuts, *(edge for each in self.ranges for edge in each)], key=_time)

    def holds(self, span: Span) -> bool:
        return not spans.subtract([span], (each.span for each in self.ranges), self.closed)

    def fits(self, new: Range) -> bool:
        """Whether a range can be added with no log held twice, and none left between two ranges."""
        at = self._place(new)
        return (
            (at == 0 or follows(self.ranges[at - 1].stop, new.start))
            and (at == len(self.ranges) or follows(new.stop, self.ranges[at].start))
            and all(follows(*sorted((cut, edge), key=_time)) for cut in self.cuts for edge in new)
        )

    def check_order(self, piece: Slice) -> None:
        """A late write can put an opaque cursor out of order with the nearest edge that its range does not touch."""
        if piece.precedes is None:
            return
        edges, (start, stop) = self.edges(), piece.range
        facing = [(edge, start) for edge in edges if edge.time <= start.time][-1:]
        facing += [(stop, edge) for edge in edges if edge.time >= stop.time][:1]
        if any(one.time < other.time and piece.precedes(other.cursor, one.cursor) for one, other in facing):
            raise Replan(f"another run has loaded a late write of {piece.range.span}")

    def cut(self, edges: Iterable[Edge]) -> None:
        """Keep those of the edges that lie in unloaded time. At each time the first one known stays."""
        unloaded = [edge for edge in edges if not any(r.start.time <= edge.time <= r.stop.time for r in self.ranges)]
        self.cuts = sorted({edge.time: edge for edge in reversed(unloaded)}.values(), key=_time)

    def pin(self, edge: Edge) -> None:
        if all(follows(*sorted((known, edge), key=_time)) for known in self.edges()):
            self.cut([*self.cuts, edge])

    def add(self, new: Range) -> None:
        self.check(new)
        at = self._place(new)
        left, right = self.ranges[:at], self.ranges[at:]
        if left and left[-1].stop == new.start:
            new = Range(left.pop().start, new.stop)
        if right and right[0].start == new.stop:
            new = Range(new.start, right.pop(0).stop)
        self.ranges = [*left, new, *right]
        self.closed = spans.subtract(self.closed, [new.span])
        self.cuts = [cut for cut in self.cuts if not new.start.time <= cut.time <= new.stop.time]

    def check(self, new: Range) -> None:
        if not self.fits(new):
            raise Replan(f"another run has loaded into {new.span}")

    def hand_over(self, position: Edge | int) -> None:
        if self.elsewhere is None:
            self.elsewhere = position if isinstance(position, int) else position.time
            # The checkpoint may lie within a second, so its cursor is kept for the next slice to begin at.
            if isinstance(position, Edge) and self.fits(
                stub := Range(position._replace(time=position.time - 1), position)
            ):
                self.add(stub)

    def forget(self, span: Span, known: Sequence[Edge]) -> None:
        """Take a span out. A range can only end at a `known` edge; the time from there to the span stays closed."""
        held, ranges = [each.span for each in self.ranges], self.ranges
        self.ranges = []
        for each in ranges:
            inner = [edge for edge in known if each.start.time < edge.time < each.stop.time]
            edges = sorted([*each, *inner], key=_time)
            left, right = [e for e in edges if e.time <= span.start], [e for e in edges if e.time >= span.stop]
            self.ranges += [Range(side[0], side[-1]) for side in (left, right) if side and side[0].time < side[-1].time]
        self.closed = spans.subtract([*self.closed, *held], [span], (each.span for each in self.ranges))
        if self.sealed is not None and self.sealed > span.start:
            self.sealed = None

    def _place(self, new: Range) -> int:
        return bisect_left(self.ranges, new.start.time, key=lambda each: each.start.time)


class WriterLedger(_Part):
    selection: str
    floor: int | None = None


class SourceLedger(_Part):
    created: int | None = None
    # In order of arrival. The first owns the selection.
    writers: dict[str, WriterLedger] = {}
    shards: dict[int, ShardLedger] = {}
    covered: list[Span] = []
    lost: list[Span] = []
    # In an anchor: the other tables, each with a source table that is routed to it.
    tables: dict[str, tuple[str, ...]] = {}

    def loaded(self) -> list[Span]:
        """The time for which the target holds every log."""
        return spans.subtract(self.covered, self.lost)

    def elsewhere(self) -> list[Span]:
        """The time that the consumer which was taken over from had loaded of every shard."""
        times = [shard.elsewhere for shard in self.shards.values() if shard.elsewhere is not None]
        return spans.before(min(times, default=0))

    def floor(self, writer: str) -> int | None:
        return self.writers[writer].floor if writer in self.writers else None

    def earliest_floor(self) -> int | None:
        return min((writer.floor for writer in self.writers.values() if writer.floor is not None), default=None)

    def record(self, entry: Entry) -> None:
        self._check_identity(entry)
        writer = self._admit_writer(entry)
        for shard in entry.shards:
            if shard.id not in self.shards:
                self.shards[shard.id] = ShardLedger(born=self._birth(shard), key=shard.begin_key)
        for number, pin in entry.pins.items() if writer.floor is None else ():
            self.shards[number].pin(pin)
        self._record_reading(entry)
        if entry.shards:
            self.covered = spans.union(self.covered, self._settled_everywhere(entry.wanted))
        if writer.floor is None and entry.floor is not None:
            reached = spans.intersect(self.covered, spans.since(entry.floor))
            writer.floor = next((span.start for span in reached), None) if entry.floor_floats else entry.floor

    def forget(self, span: Span, stored: Collection[Slice]) -> None:
        """`stored` are the slices that still have rows, none of them in the span."""
        for number, shard in self.shards.items():
            shard.forget(span, [edge for piece in stored if piece.shard == number for edge in piece.range])
        self.covered, self.lost = spans.subtract(self.covered, [span]), spans.subtract(self.lost, [span])

    def cut_like(self, other: "SourceLedger") -> None:
        for number, theirs in other.shards.items():
            shard = self.shards.setdefault(number, ShardLedger(born=theirs.born, key=theirs.key, sealed=theirs.sealed))
            shard.cut([*shard.cuts, *(edge for each in theirs.ranges for edge in each)])

    def _check_identity(self, entry: Entry) -> None:
        if self.created is None:
            self.created = entry.created
        elif entry.created not in (None, self.created):
            raise LedgerError(
                f"{entry.source} was created at {format_time(entry.created or 0)}, but the ledger is about one created "
                f"at {format_time(self.created)}: it was deleted and made again, or this is another region's. "
                "Set ledger_name to load it as a new source."
            )

    def _admit_writer(self, entry: Entry) -> WriterLedger:
        owner = next(iter(self.writers), entry.writer)
        if owner != entry.writer and self.writers[owner].selection != entry.selection:
            raise LedgerError(
                f"{owner!r} loads {entry.source} into this target with another query, processor or filter than "
                f"{entry.writer!r}. Sharing its ledger would skip logs that were never loaded. Use the same "
                "selection, and reload the windows that should change; or set ledger_name to keep a ledger apart, "
                f"which loads twice what both select. If the job was only renamed, set writer to {owner!r}."
            )
        writer = self.writers.setdefault(entry.writer, WriterLedger(selection=entry.selection))
        writer.selection = entry.selection
        return writer

    def _birth(self, shard: Shard) -> int:
        if shard.created is not None:
            return shard.created
        # It was not listed when the newest covered time was loaded, so it is hardly older than that.
        return max(self.covered[-1].stop - LISTING_MARGIN if self.covered else 0, self.created or 0)

    def _record_reading(self, entry: Entry) -> None:
        for number, position in entry.elsewhere.items():
            self.shards[number].hand_over(position)
        for piece in join(entry.slices):
            shard = self.shards[piece.shard]
            shard.check_order(piece)
            shard.add(piece.range)
            if piece.last and shard.sealed is None:
                shard.sealed = piece.range.stop.time
        for number, time in entry.sealed.items():
            if self.shards[number].sealed is None:
                self.shards[number].sealed = time
        for number_or_none, span in entry.losses:
            if number_or_none is None:
                lost = spans.subtract([span], self.covered)
            else:
                # A rival may have loaded some of it in time.
                shard = self.shards[number_or_none]
                lost = spans.subtract([span], shard.settled())
                shard.closed = spans.union(shard.closed, lost)
            self.lost = spans.union(self.lost, lost)

    def _settled_everywhere(self, wanted: Sequence[Span]) -> list[Span]:
        settled = list(wanted)
        for shard in self.shards.values():
            ended = [] if shard.sealed is None else spans.since(shard.sealed)
            settled = spans.intersect(settled, shard.settled() + ended)
        return settled


class Overwrite(NamedTuple):
    """Another program's commit that replaced or removed rows."""

    snapshot: int
    time: int


class Ledger(_Part):
    version: int = VERSION
    # Tells a table from one that was dropped and made again.
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    epoch: int = 0
    sources: dict[str, SourceLedger] = {}
    # The latest commits, so that a writer who got no clear answer can find its own.
    commits: list[str] = []
    overwrites: list[Overwrite] = []

    @classmethod
    def parse(cls, text: str, where: str) -> "Ledger":
        try:
            fields = json.loads(text)
            if fields["version"] > VERSION:
                raise LedgerError(
                    f"The ledger of {where} has format {fields['version']}, and this release reads up to {VERSION}. "
                    "Upgrade airflow-provider-sls."
                )
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise LedgerError(f"The ledger of {where} is damaged: {error}. Roll back to an earlier one.") from None

    def dump(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def record(self, entry: Entry) -> SourceLedger:
        """Add an entry. Raises `Replan` if its slices no longer fit, and leaves this object unusable then."""
        source = self.sources.setdefault(entry.source, SourceLedger())
        source.record(entry)
        return source

    def announce(self, entry: Entry, tables: Mapping[str, tuple[str, ...]]) -> None:
        """Note in an anchor where an entry's slices end, before they are committed to other tables."""
        source = self.record(replace(entry, slices=()))
        source.tables |= tables
        for piece in join(entry.slices):
            shard = source.shards[piece.shard]
            shard.check_order(piece)
            shard.check(piece.range)
            shard.cut([*shard.cuts, *piece.range])


def ledger_key(source: str, ledger_name: str | None) -> str:
    """What a ledger calls a source. Each `ledger_name` has a record of its own."""
    return f"{source}#{ledger_name}" if ledger_name else source


def _time(edge: Edge) -> int:
    return edge.time
