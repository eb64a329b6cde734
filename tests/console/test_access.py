import pytest
from pydantic import ValidationError
from starlette.requests import Request

from dataflow.console.access import Gate, Person
from dataflow.console.settings import ConsoleSettings
from dataflow.errors import Fatal

SECRET = "s3cret-s3cret-s3cret"
PROXY = {
    "console_proxy_name_header": "X-User",
    "console_proxy_role_header": "X-Groups",
    "console_proxy_networks": "10.1.0.0/16, ::1",
}


def gate(**settings):
    return Gate(ConsoleSettings(database_url="dbname=unused", kafka_brokers="unused", **settings))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# nobody\n", "has no ROLE NAME TOKEN line"),
        (f"reader {SECRET}", "line 1: write ROLE NAME TOKEN"),
        (f"\nadmin Ann {SECRET}", "line 2: the role"),
        ("reader Ann s3cret", "16 characters"),
        (f"reader Ann {SECRET} # ann.lee@example.com", "a comment on a line of its own"),
        (f"reader Ann {SECRET}\nreviewer Bob {SECRET}", "line 2: an earlier line"),
    ],
)
def test_a_faulty_token_file_is_refused_without_quoting_it(tmp_path, text, problem):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(Fatal, match=problem) as refusal:
        gate(console_tokens=tmp_path / "tokens")
    assert "s3cret" not in str(refusal.value)


def test_a_missing_token_file_does_not_fall_back_on_a_made_token(tmp_path):
    with pytest.raises(Fatal, match="can't be read"):
        gate(console_tokens=tmp_path / "tokens")


@pytest.mark.parametrize(
    ("peer", "names", "groups", "person"),
    [
        ("10.1.2.3", ["Аня"], "staff, reader, reviewer", Person("Аня", "reviewer")),
        ("::1", ["Rita"], "reader", Person("Rita", "reader")),
        ("10.2.0.1", ["Ann"], "reviewer", None),
        ("10.1.2.3", ["Ann"], "staff", None),
        ("10.1.2.3", [""], "reviewer", None),
        ("10.1.2.3", ["Ann", "Bob"], "reviewer", None),
    ],
)
def test_only_the_proxy_can_vouch_for_somebody(peer, names, groups, person):
    headers = [(b"x-user", name.encode()) for name in names] + [(b"x-groups", groups.encode())]
    request = Request({"type": "http", "client": (peer, 1), "headers": headers})
    assert gate(**PROXY).visitor(request, database=None) == person
    assert gate().visitor(request, database=None) is None


def test_a_proxys_headers_are_not_trusted_without_its_address():
    with pytest.raises(ValidationError, match="set all of"):
        gate(**PROXY | {"console_proxy_networks": ()})
