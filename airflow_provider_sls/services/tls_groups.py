"""A topic's part of a consumer group. On TLS a group belongs to a project, and lists its topics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow_provider_sls.errors import NO_GROUP, ServiceError, suppress_code
from airflow_provider_sls.services.groups import DEFAULT_TIMEOUT, Checkpoint
from airflow_provider_sls.services.streams import Cursor

if TYPE_CHECKING:
    from airflow_provider_sls.services.tls import Topic


@dataclass(frozen=True)
class TopicGroup:
    stream: Topic
    name: str

    def create(self, timeout: int = DEFAULT_TIMEOUT, ordered: bool = False) -> bool:
        """A group of other topics is given this one too."""
        topic = self.stream.topic_id
        with suppress_code("ConsumerGroupAlreadyExists"):
            self._call("CreateConsumerGroup", "POST", TopicIDList=[topic], HeartbeatTTL=timeout, OrderedConsume=ordered)
            return True
        topics = self._topics()
        if topic not in topics:
            self._call("ModifyConsumerGroup", "PUT", TopicIDList=[*topics, topic])
        return topic not in topics

    def update(self, timeout: int | None = None, ordered: bool | None = None) -> None:
        self._require()
        changes = {"HeartbeatTTL": timeout, "OrderedConsume": ordered}
        self._call("ModifyConsumerGroup", "PUT", **{key: value for key, value in changes.items() if value is not None})

    def delete(self) -> None:
        """A group that has other topics lives on without this one."""
        topics = self._topics()
        if self.stream.topic_id not in topics:
            return
        if others := [topic for topic in topics if topic != self.stream.topic_id]:
            self._call("ModifyConsumerGroup", "PUT", TopicIDList=others)
        else:
            self._call("DeleteConsumerGroup", "DELETE")

    def checkpoints(self) -> dict[int, Checkpoint]:
        self._require()
        stream, found = self.stream, {}
        for shard in stream.shards():
            query = {"ProjectId": stream.project_id, "TopicId": stream.topic_id, "ShardId": shard.id}
            point = stream.client.ask("DescribeCheckPoint", stream.name, query, "POST", ConsumerGroupName=self.name)
            if point.get("Checkpoint"):
                found[shard.id] = Checkpoint(point["Checkpoint"], stream.client.seconds(point.get("UpdateTime") or 0))
        return found

    def save(self, shard: int, cursor: Cursor) -> None:
        self._call("ModifyCheckPoint", "PUT", TopicID=self.stream.topic_id, ShardID=shard, Checkpoint=cursor)

    def _topics(self) -> list[str]:
        """Empty if there is no such group. The service also lists groups whose names only contain this one."""
        groups = self.stream.project_groups(ConsumerGroupName=self.name)
        return next((each["TopicIDList"] or [] for each in groups if each["ConsumerGroupName"] == self.name), [])

    def _require(self) -> None:
        """The service's own answer for a missing group may look like that of an empty one."""
        if self.stream.topic_id not in self._topics():
            raise ServiceError(
                f"TLS topic {self.stream.name} has no consumer group {self.name!r}. Check the name, or create it.",
                "DescribeConsumerGroups",
                NO_GROUP,
            )

    def _call(self, action: str, method: str, **body: Any) -> None:
        stream = self.stream
        stream.client.ask(
            action, stream.name, {}, method, ProjectID=stream.project_id, ConsumerGroupName=self.name, **body
        )
