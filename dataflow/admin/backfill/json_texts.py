"""Splits a file into the JSON texts that it holds, byte for byte, without interpreting them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dataflow.errors import Fatal

# Only finds where a value ends. Judging it is the flow's job, so this is as lenient as it can be.
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def json_texts(path: Path) -> Iterator[tuple[int, bytes]]:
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
            yield number, original_bytes(text.rstrip("\r\n"))


def original_bytes(text: str) -> bytes:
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
