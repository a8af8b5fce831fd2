import pytest
from confluent_kafka import Producer

from tests.support.broker import MockCluster


@pytest.fixture(scope="session")
def kafka_cluster():
    cluster = MockCluster(brokers=2)
    return cluster, Producer({"bootstrap.servers": cluster.address, "log_level": 0, "linger.ms": 1})
