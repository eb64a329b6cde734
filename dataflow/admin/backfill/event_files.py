"""The user's own events, from JSON Lines, a JSON array or a Kafka tool's dump, byte for byte."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from dataflow.admin.backfill import dumps
from dataflow.admin.backfill.message import DEFAULT_TOPICS, Message, Role, topic_names
from dataflow.domain.columns import batches
from dataflow.domain.envelope import unwrap
from dataflow.errors import Fatal

# Only finds where a value ends. Judging it is the flow's job, so this is as lenient as it can be.
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")

_TOPICS = topic_names(DEFAULT_TOPICS)
_LONGEST_EVENT = 1_000  # in lines
_starts_an_object = re.compile(rb'\s*(\{\s*["}]|"\{)').match
# A title above the export's header may start with a bracket too.
_starts_as_json = re.compile(r'\s*(\{|\[\s*[{\]]|"\{\\?")').match
_OTHER_DUMPS = {
    "a Kafka interface's CSV": re.compile(r"(?=[^{]*\boffset\b)[^{]*\bpartition", re.IGNORECASE),
    "messages with a key or a label before each, as `kcat -K` or `-f` writes": re.compile(r'.+\{"'),
    "an Avro file": re.compile("Obj\x01"),
}


def holds_events(path: Path) -> bool:
    """Whether it is for `read_events`, if only to be told that its format can't be read."""
    start = _start(path)
    return bool(
        path.suffix.lower() in (".json", ".jsonl", ".ndjson")
        or _starts_as_json(start)
        or dumps.is_console_line(_original_bytes(start))
        or _other_dump(start)
    )


def read_events(path: Path) -> Iterator[Message]:
    """The file's events in order, bad ones too, for the flow to judge.

    Raises Fatal at once if the file doesn't start like one of the formats.
    """
    texts = _json_texts(path)
    start = list(islice(texts, 100))
    if not start:
        raise Fatal(f"{path} holds no events.")
    if not any(_starts_an_object(text) or dumps.is_console_line(text) for _, text in start):
        if other := _other_dump(start[0][1].decode(errors="replace")):
            raise Fatal(f"{path} looks like {other}, which can't be read. {dumps.HOW_TO_DUMP}")
        raise Fatal(
            f"{path} doesn't start with JSON objects in UTF-8, or in UTF-16 with a byte order "
            f"mark. Give JSON Lines, a JSON array or a dump. {dumps.HOW_TO_DUMP}"
        )
    return _with_roles(_message(text, line, path) for line, text in chain(start, texts))


def _other_dump(start: str) -> str | None:
    line = start.partition("\n")[0]
    return next((name for name, form in _OTHER_DUMPS.items() if form.match(line)), None)


def _message(text: bytes, line: int, path: Path) -> tuple[Role | None, Message]:
    """The role that its topic gives it, if any; and the message, as a creation for now."""
    try:
        value, key, headers, timestamp, topic = dumps.record_in(text)
    except dumps.Unreadable as why:
        raise Fatal(f"{path}, line {line}: {why}. {dumps.HOW_TO_DUMP}") from None
    # A test environment's topic is often the usual name with a prefix or suffix.
    role = next((role for role, name in _TOPICS.items() if name in topic), None)
    return role, Message("created", key, value, headers, timestamp, line)


def _with_roles(messages: Iterator[tuple[Role | None, Message]]) -> Iterator[Message]:
    for batch in batches(messages):
        statuses = unwrap(message.value for _, message in batch)["ToStatus"]
        for (role, message), status in zip(batch, statuses, strict=True):
            yield message._replace(role=role or ("created" if status is None else "status"))


def _open(path: Path) -> TextIO:
    """As UTF-8, unless it is UTF-16, as PowerShell saves it. A dump may hold any bytes."""
    with path.open("rb") as file:
        encoding = "utf-16" if from_bytes(file.read(4), cp_isolation=["utf_16"]) else "utf-8-sig"
    return path.open(encoding=encoding, errors="surrogateescape", newline="")


def _start(path: Path) -> str:
    with suppress(UnicodeError), _open(path) as file:
        lines = file.read(4096).lstrip().splitlines(keepends=True)
        return "".join(line for line in lines if not dumps.is_remark(line))
    return ""


def _json_texts(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each text, with the line it starts on: of JSON Lines, an array, or indented objects.

    JSON Lines are streamed, and a line need not be valid. The other two are read whole.
    """
    try:
        with _open(path) as file:
            lines = ("\n" if dumps.is_remark(line) else line for line in file)
            start = list(islice(lines, _LONGEST_EVENT))
            texts: Iterator[tuple[int, str]]
            if _spans_lines("".join(start).lstrip()):
                texts = _values("".join(chain(start, lines)), path)
            else:
                texts = (each for each in enumerate(chain(start, lines), 1) if each[1].strip())
            for number, text in texts:
                yield number, _original_bytes(text.rstrip("\r\n"))
    except UnicodeError:
        raise Fatal(f"{path} is damaged UTF-16. It may have been cut short.") from None


def _spans_lines(start: str) -> bool:
    """Whether it is an array or an indented object, and not JSON Lines with a broken first one."""
    if re.match(r"\[|\{[ \t]*[\r\n]", start):
        return True
    with suppress(ValueError, RecursionError):
        return bool(re.search(r"[\r\n]", start[: _SCANNER.raw_decode(start)[1]]))
    return False


def _original_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _values(text: str, path: Path) -> Iterator[tuple[int, str]]:
    line, start, end, in_array = 1, 0, 0, False
    while True:
        gap = _BETWEEN.match(text, end)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if start == len(text):
            break
        if text[start] == ("]" if in_array else "["):
            end, in_array = start + 1, not in_array
            continue
        try:
            _, end = _SCANNER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Fatal(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
                "Mend it, or give JSON Lines in UTF-8, where a bad line is only dead-lettered."
            ) from None
        except RecursionError:
            raise Fatal(f"{path}, line {line}: the JSON is nested too deeply.") from None
        yield line, text[start:end]
    if in_array:
        raise Fatal(f"{path} ends before its array is closed. It may have been cut short.")
