"""librdkafka's mock cluster through its C interface, which can create topics and fail on request."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from confluent_kafka import cimpl

# Kafka's numbers for its requests.
FETCH, LIST_OFFSETS, METADATA = 1, 2, 3

_library = ctypes.CDLL(cimpl.__file__)
for _name in ("conf_new", "new", "mock_cluster_new"):
    getattr(_library, f"rd_kafka_{_name}").restype = c_void_p
_library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p


class MockCluster:
    """Listens on 127.0.0.1 until the process ends. Brokers are numbered from 1."""

    def __init__(self, brokers=1):
        settings, error = c_void_p(_library.rd_kafka_conf_new()), ctypes.create_string_buffer(512)
        _library.rd_kafka_conf_set(settings, b"log_level", b"0", error, c_size_t(len(error)))
        client = c_void_p(_library.rd_kafka_new(0, settings, error, c_size_t(len(error))))
        self._cluster = c_void_p(_library.rd_kafka_mock_cluster_new(client, brokers))
        self.brokers = brokers
        self.address = self._call("cluster_bootstraps").decode()

    def create_topic(self, name, partitions):
        assert self._call("topic_create", name.encode(), partitions, 1) == 0

    def move_leader(self, topic, partition, broker):
        assert self._call("partition_set_leader", topic.encode(), partition, broker) == 0

    def fail(self, request, codes):
        """Answer the next requests of a kind with these error codes. `KafkaError._TRANSPORT` hangs up."""
        self._call("push_request_errors_array", request, c_size_t(len(codes)), (c_int * len(codes))(*codes))

    def mend(self):
        for request in (FETCH, LIST_OFFSETS, METADATA):
            self._call("clear_request_errors", request)

    def _call(self, name, *arguments):
        return getattr(_library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)
