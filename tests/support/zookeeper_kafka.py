"""Apache Kafka 2.7, which has no topic ids, on ZooKeeper. It can be upgraded to one that has."""

import re
from pathlib import Path

from dataflow.demo import apache_kafka, java
from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port


class ZooKeeperKafka(apache_kafka.ApacheKafka):
    def __enter__(self):
        directory, port = self._directory, free_port()
        self._use("2.7.2")
        (directory / "zoo.cfg").write_text(
            f"dataDir=zookeeper\nclientPortAddress={HOST}\nclientPort={port}\n"
            "admin.enableServer=false\n"
        )
        (directory / "server.properties").write_text(
            f"broker.id=1\nlisteners=PLAINTEXT://{self.brokers}\nzookeeper.connect={HOST}:{port}\n"
            "log.dirs=data\nauto.create.topics.enable=false\n"
            "offsets.topic.num.partitions=1\noffsets.topic.replication.factor=1\n"
        )
        command = [*self._java, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]
        self._zookeeper = Child(command, directory / "zookeeper.log", cwd=directory)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        self._zookeeper.end()

    def upgrade(self):
        self.stop()
        self._use("3.9.1")
        self.start()

    def _use(self, version):
        current = Path(apache_kafka.__file__).with_suffix(".pom.xml").read_text()
        pom = self._directory / "pom.xml"
        pom.write_text(
            re.sub(r"(kafka_2.13</artifactId>\s*<version>)[^<]+", rf"\g<1>{version}", current)
        )
        self._java = [str(java.runtime()), "-Xmx512m", "-cp", str(java.jars(pom) / "*")]
