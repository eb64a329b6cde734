"""The roles and ACLs that the docs give, read from the docs."""

import re
import subprocess
from contextlib import suppress

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from psycopg.errors import DuplicateObject

from tests.deploy.control_plane import ROOT
from tests.support.waiting import wait_for

WRITERS = ("worker", "corrector", "console")
KAFKA_USERS = (*WRITERS, "trim")


def grant_roles(deployment):
    """Makes the tables, as their owner, and the four roles: `{part: its role's URL}`."""
    database = deployment.database
    made = deployment.command("init")
    assert made.returncode == 0, made.stderr
    roles, password = (
        {part: f"ap_{part}" for part in (*WRITERS, "reader")},
        database.postgres.password,
    )
    for role in roles.values():
        with suppress(DuplicateObject):  # Roles belong to the whole server.
            database.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
    names = [f"--set={part}={role}" for part, role in roles.items()]
    psql = [database.postgres.programs / "psql", "-Xq", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, *names, "--file", ROOT / "docs/grants.sql", database.url], check=True)
    return {part: database.url_for(role, password) for part, role in roles.items()}


def grant_acls(topics):
    page = (ROOT / "docs/permissions.md").read_text()
    acls = [
        AclBinding(
            ResourceType.TOPIC if setting.endswith("TOPIC") else ResourceType.GROUP,
            topics.settings[setting],
            ResourcePatternType.LITERAL,
            f"User:{user}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for setting, cells in re.findall(r"^\| `(REWARDS_\w+)` \|(.*)\|$", page, re.MULTILINE)
        for user, cell in zip(KAFKA_USERS, cells.split("|"), strict=True)
        for operation in re.findall(r"\w+", cell)
    ]
    admin = topics.kafka.admin()
    for granted in admin.create_acls(acls).values():
        granted.result()
    every = AclBindingFilter(
        ResourceType.ANY,
        None,
        ResourcePatternType.ANY,
        None,
        None,
        AclOperation.ANY,
        AclPermissionType.ANY,
    )
    wait_for(lambda: set(acls) <= set(admin.describe_acls(every).result()), "the ACLs to apply")
