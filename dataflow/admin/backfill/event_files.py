"""The user's own events, from JSON Lines, a JSON array or a `kcat -J` dump, byte for byte."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec

from dataflow.admin.backfill.message import DEFAULT_TOPICS, Message, Role, topic_names
from dataflow.domain.columns import batches
from dataflow.domain.envelope import Headers, unwrap
from dataflow.errors import Fatal

# Only finds where a value ends. Judging it is the flow's job, so this is as lenient as it can be.
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")

_TOPICS = topic_names(DEFAULT_TOPICS)
_NULL = msgspec.Raw(b"null")
_starts_an_object = re.compile(rb'\s*\{\s*["}]').match


class _Dumped(msgspec.Struct):
    """The fields that tell a line of `kcat -J` from an event."""

    topic: str
    offset: msgspec.Raw
    payload: msgspec.Raw


class _Record(_Dumped):
    """Its strings hold the message's bytes, which needn't be UTF-8."""

    key: msgspec.Raw = _NULL
    headers: list[msgspec.Raw] | dict[str, msgspec.Raw] | None = None
    ts: float | None = None


def read_events(path: Path) -> Iterator[Message]:
    """The file's events in order, bad ones too, for the flow to judge.

    Raises Fatal at once if the file doesn't start like one of the formats.
    """
    texts = _json_texts(path)
    start = list(islice(texts, 100))
    if not start:
        raise Fatal(f"{path} holds no events.")
    if not any(_starts_an_object(text) for _, text in start):
        raise Fatal(
            f"{path} doesn't start with JSON objects in UTF-8. "
            "Give JSON Lines, a JSON array or the output of `kcat -J`, saved as UTF-8."
        )
    return _with_roles(_message(text, line, path) for line, text in chain(start, texts))


def _message(text: bytes, line: int, path: Path) -> tuple[Role | None, Message]:
    """The role that its topic gives it, if any; and the message, as a creation for now."""
    unmarked = text.removeprefix(BOM_UTF8)  # where dumps have been joined
    try:
        msgspec.json.decode(unmarked, type=_Dumped)
    except (ValueError, RecursionError):
        return None, Message("created", None, text, line=line)
    try:
        record = msgspec.json.decode(unmarked, type=_Record, strict=False)
        key, value, headers = _bytes(record.key), _bytes(record.payload), _headers(record)
    except ValueError:
        raise Fatal(f"{path}, line {line}: this isn't a message as `kcat -J` writes it.") from None
    # A test environment's topic is often the usual name with a prefix or suffix.
    role = next((role for role, name in _TOPICS.items() if name in record.topic), None)
    timestamp = int(record.ts) if record.ts and 0 < record.ts < 2**63 else 0
    return role, Message("created", key, value, headers, timestamp, line)


def _with_roles(messages: Iterator[tuple[Role | None, Message]]) -> Iterator[Message]:
    for batch in batches(messages):
        statuses = unwrap(message.value for _, message in batch)["ToStatus"]
        for (role, message), status in zip(batch, statuses, strict=True):
            yield message._replace(role=role or ("created" if status is None else "status"))


def _headers(record: _Record) -> Headers:
    """kcat writes names and values in one flat list, or maps each name to a list of values."""
    if isinstance(record.headers, dict):
        return [
            (name, _bytes(value))
            for name, values in record.headers.items()
            for value in _one_or_many(values)
        ]
    flat = [_bytes(item) for item in record.headers or []]
    names = [(name or b"").decode(errors="replace") for name in flat[::2]]
    return list(zip(names, flat[1::2], strict=True))


def _one_or_many(raw: msgspec.Raw) -> list[msgspec.Raw]:
    is_list = bytes(raw).startswith(b"[")
    return msgspec.json.decode(raw, type=list[msgspec.Raw]) if is_list else [raw]


def _bytes(raw: msgspec.Raw) -> bytes | None:
    text = bytes(raw)
    if text.startswith(b'"'):
        return _original_bytes(json.loads(text.decode(errors="surrogateescape")))
    # Anything but null has been expanded in place, as by jq's `fromjson`.
    return None if text == b"null" else text


def _json_texts(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each text, with the line it starts on: of JSON Lines, an array, or indented objects.

    JSON Lines are streamed, and a line need not be valid. The other two are read whole.
    """
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        if not (first := next(lines, None)):
            return
        number, line = first
        texts: Iterator[tuple[int, str]]
        if line.lstrip().startswith("[") or line.strip() == "{":
            texts = _values("\n" * (number - 1) + line + file.read(), path)
        else:
            texts = chain([first], lines)
        for number, text in texts:
            yield number, _original_bytes(text.rstrip("\r\n"))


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
