import pytest

from dataflow.console.tokens import Person, read_tokens
from dataflow.errors import Fatal

HEX = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822c"


def read(directory, text):
    (directory / "tokens").write_text(text)
    return read_tokens(directory / "tokens")


@pytest.mark.parametrize(
    "token", [HEX, "3f2504e0-4f89-41d3-9a0c-0305e82c3301", "n4bQgYhMfWWaL+qgxVrQFaO/TxsrC4Is="]
)
def test_a_random_token_follows_a_name_of_any_length(tmp_path, token):
    assert read(tmp_path, f"reviewer Ann Lee {token}\n") == {token: Person("Ann Lee", "reviewer")}


@pytest.mark.parametrize(
    "name",
    [
        "Anna Konstantinopolskaya",
        "Ann McDonald-FitzGerald",
        "Ann Lee konstantinopolskaya1985",
        "Ann Lee a1.lee2@b2b.example.com",
    ],
)
def test_the_end_of_a_name_never_becomes_a_token_that_was_left_out(tmp_path, name):
    with pytest.raises(Fatal, match="line 1: the last word looks like a name"):
        read(tmp_path, f"reviewer {name}\n")


@pytest.mark.parametrize("quoted", [f'"{HEX}"', f"'{HEX}'", f'{HEX}"'])
def test_quotes_never_become_part_of_a_token(tmp_path, quoted):
    with pytest.raises(Fatal, match="line 1: write the token without quotes"):
        read(tmp_path, f"reviewer Ann {quoted}\n")
