"""Apache Kafka with SCRAM users and ACLs on its secure listener."""

from dataflow.demo.apache_kafka import ApacheKafka

_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


def secure_kafka(
    directory, users, password, mechanism="SCRAM-SHA-256", protocol="SASL_PLAINTEXT", more=None
):
    return ApacheKafka(
        directory,
        secure_protocol=protocol,
        format_arguments=[f"--add-scram={mechanism}=[name={u},password={password}]" for u in users],
        properties={
            "sasl.enabled.mechanisms": mechanism,
            f"listener.name.secure.{mechanism.lower()}.sasl.jaas.config": _LOGIN,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # Whoever comes by the plain listener.
            **(more or {}),
        },
    )
