"""The kinds of traffic, made from the product's generator."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from math import ceil
from random import Random
from zlib import crc32

from dataflow.admin.backfill.message import Message
from dataflow.demo.traffic import Traffic

Transform = Callable[[Iterable[Message]], Iterable[Message]]

# The generator is slow, so longer traffic is copies of this many events, under other ids.
_ORIGINALS = 500_000
_CHUNK = 10_000
_DIGITS = b"0123456789abcdef"

_account = re.compile(rb'"AgentUserId":"[^"]*","TenantId":"[^"]*"')
_amount = re.compile(rb'(?<="Value":)[\d.]+')
_word_start = re.compile(rb"(?<=[a-z])(?=[A-Z])")
_field_name = re.compile(rb'"[A-Z]\w*":')


def _with_ids(message: Message, accrual: bytes, message_id: bytes) -> Message:
    _, occurred, version, _, kind = message.headers
    headers = [("MessageId", message_id), occurred, version, ("AggregateId", accrual), kind]
    return Message(message.role, accrual, message.value.replace(message.key, accrual), headers)


def renamed(messages: Iterable[Message], name: str) -> Iterator[Message]:
    """The same deals by the same agents, as other accruals. Each name gives its own ids."""
    cipher = bytes.maketrans(_DIGITS, bytes(Random(name).sample(_DIGITS, len(_DIGITS))))
    for each in messages:
        yield _with_ids(each, each.key.translate(cipher), each.headers[0][1].translate(cipher))


def _moved(message: Message, agent: bytes) -> Message:
    account = b'"AgentUserId":"%s","TenantId":"7e4a4700-0000-4000-8000-000000000001"' % agent
    return message._replace(value=_account.sub(account, message.value))


def _hot_agent(messages: Iterable[Message]) -> Iterator[Message]:
    for each in messages:
        yield _moved(each, b"a9e47000-0000-4000-8000-000000000001") if each.key < b"8" else each


def _a_row_each(messages: Iterable[Message]) -> Iterator[Message]:
    for each in messages:
        yield _moved(each, each.key[-8:] + each.key[8:-8] + each.key[:8])


def _sequential(messages: Iterable[Message]) -> Iterator[Message]:
    numbers: dict[bytes, int] = {}
    for each in messages:
        accrual = b"019b7a00-0000-7000-8000-%012x" % numbers.setdefault(each.key, len(numbers))
        yield _with_ids(each, accrual, each.headers[0][1])


def _shuffled(messages: Iterable[Message]) -> list[Message]:
    every = list(messages)
    Random(0).shuffle(every)
    return every


def _long_amounts(messages: Iterable[Message]) -> Iterator[Message]:
    """Fills each amount up to 28 digits, with decimals that depend only on its accrual."""
    for each in messages:
        (amount,) = _amount.findall(each.value)
        filled = (amount + b"%028d" % (int(each.key.replace(b"-", b""), 16) % 10**28))[:29]
        yield each._replace(value=_amount.sub(filled, each.value))


def _padded(message: Message) -> Message:
    return message._replace(value=b'{"Notes":"%s",%s' % (b"x" * 950_000, message.value[1:]))


def _snake_case(message: Message) -> Message:
    def respelt(name: bytes) -> bytes:
        return _word_start.sub(b"_", name).lower()

    return message._replace(
        value=_field_name.sub(lambda name: respelt(name[0]), message.value),
        headers=[(respelt(name.encode()).decode(), value) for name, value in message.headers],
    )


def _camel_case(message: Message) -> Message:
    return message._replace(
        value=_field_name.sub(lambda name: name[0][:2].lower() + name[0][2:], message.value),
        headers=[(name[0].lower() + name[1:], value) for name, value in message.headers],
    )


def _enveloped(message: Message) -> Message:
    metadata = b"".join(b'"%s":"%s",' % (name.encode(), value) for name, value in message.headers)
    return message._replace(value=b'{%s"Payload":%s}' % (metadata, message.value), headers=[])


def _mixed(message: Message) -> Message:
    """One of six forms, by its MessageId: three spellings, each bare or in an envelope."""
    envelope, spelling = divmod(crc32(message.headers[0][1]) % 6, 3)
    if envelope:
        message = _enveloped(message)
    return (_camel_case, _snake_case)[spelling - 1](message) if spelling else message


@dataclass(frozen=True)
class Shape:
    traffic: Mapping[str, float] = field(default_factory=dict)
    transform: Transform = iter  # changes what the events say
    respell: Callable[[Message], Message] | None = None  # changes only how they say it
    producer: Mapping[str, str | int] = field(default_factory=dict)
    scale: float = 1  # how many times the usual number of events it takes

    @property
    def suits_peers(self) -> bool:
        """They read only valid events in the plain form."""
        return self.respell is None and "invalid" not in self.traffic

    def messages(self, events: int, seed: int) -> Iterable[Message]:
        """Not yet respelt."""
        return self.transform(islice(self._copies(events, seed), events))

    def _copies(self, events: int, seed: int) -> Iterator[Message]:
        copies = ceil(events / _ORIGINALS) or 1
        originals = iter(Traffic(ceil(events / copies), seed, **self.traffic))
        while chunk := list(islice(originals, _CHUNK)):
            yield from chunk
            for copy in range(1, copies):
                yield from renamed(chunk, f"{seed} {copy}")


SHAPES = {
    "plain": Shape(),
    "camel-case": Shape(respell=_camel_case),
    "enveloped": Shape(respell=_enveloped),
    "hot-agent": Shape(transform=_hot_agent),
    "many-rows": Shape(transform=_a_row_each, scale=3.3),
    "sequential": Shape(transform=_sequential),
    "duplicates": Shape({"duplicates": 0.5}),
    "invalid": Shape({"invalid": 0.2}),
    "shuffled": Shape(transform=_shuffled),
    "small-lz4": Shape(producer={"compression.type": "lz4", "batch.num.messages": 10}),
    "mixed": Shape(respell=_mixed),
    "long-amounts": Shape(transform=_long_amounts),
    "bulky": Shape(respell=_padded, producer={"compression.type": "zstd"}),
}
# Bulky events are too large to send by the million, so they have a scenario of their own.
COMPARED_SHAPES = [name for name in SHAPES if name != "bulky"]
