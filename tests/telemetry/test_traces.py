"""Traces, as an OTLP receiver gets them from real workers."""

import os
import secrets
from collections import Counter
from time import time
from types import SimpleNamespace
from uuid import uuid4

import pytest

from dataflow.errors import Fatal
from dataflow.telemetry import logs, tracing
from tests.support.events import ABSENT, created
from tests.support.topics import Message

AMOUNT, INVESTOR = "7351902.846", str(uuid4())


class Parent:
    """The producer's span."""

    def __init__(self, flags="01"):
        self.trace, self.id = secrets.token_hex(16), secrets.token_hex(8)
        self.text = f"00-{self.trace}-{self.id}-{flags}"
        self.headers = [("traceparent", self.text.encode())]

    def spans(self, receiver):
        return [span for span in receiver.spans() if span.trace == self.trace]


def roots(receiver, event):
    accrual = str(event.accrual)
    return [span for span in receiver.spans() if span.attributes.get("AccrualId") == accrual]


@pytest.fixture(scope="module")
def run(new_traced):
    """One run of two processes with two workers each, over an event of every fate."""
    with new_traced() as deployment:
        topics, deal = deployment.topics, created(AMOUNT)
        parents = {"unsampled": Parent("00")}

        def message(name, event, **fields):
            headers = parents.setdefault(name, Parent()).headers
            return topics.message(event, headers=headers, InvestorUserId=INVESTOR, **fields)

        parents |= {"in-body": Parent(), "not-json": Parent()}
        orphan, garbled, crowd = created(), created(), [created() for _ in range(100)]
        began = time()
        origin, *_ = topics.send(
            message("applied", deal),
            message("duplicate", deal),
            message("conflict", deal.but(amount=AMOUNT + "1")),
            message("neutral", deal.status("Confirmed")),
            message("unknown-status", deal.status("Frozen")),
            message("invalid", deal.paid(), AgentUserId=ABSENT),
            message("unsampled", created()),
            Message(topics.created, AMOUNT.encode() + b"{", headers=parents["not-json"].headers),
            topics.message(created(), traceparent=parents["in-body"].text),
            topics.message(garbled, traceparent=f"00-{AMOUNT}"),
            orphan,
            *(message(number, event) for number, event in enumerate(crowd * 2)),
        )
        topics.send(message("old", created()), timestamp=int(began - 7200) * 1000)
        # Only the flush at the end can send the last of them.
        deployment.variables["OTEL_BSP_SCHEDULE_DELAY"] = "3600000"
        for process in deployment.launch_cluster(2, "-w", "2", stop_at_end="true"):
            assert process.wait() == 0, process.tail()

        receiver = deployment.receiver
        yield SimpleNamespace(
            deployment=deployment,
            receiver=receiver,
            parents=parents,
            spans={name: parent.spans(receiver) for name, parent in parents.items()},
            deal=deal,
            origin=origin,
            rootless=[orphan, garbled],
            period=(began, time()),
        )


def test_event_continues_its_trace_through_receive_process_and_store(run):
    receive, process, store = spans = run.spans["applied"]

    assert [span.name for span in spans] == ["receive", "process", "store"]
    assert [span.parent for span in spans] == [run.parents["applied"].id, receive.id, process.id]
    assert run.period[0] < receive.start < receive.end == process.start < process.end
    assert process.end == store.start < store.end < run.period[1]
    assert receive.service == "agent-performance"
    assert receive.attributes == {
        "messaging.system": "kafka",
        "messaging.destination.name": run.origin.topic,
        "messaging.destination.partition.id": str(run.origin.partition),
        "messaging.kafka.offset": run.origin.offset,
        "MessageId": str(run.deal.message_id),
        "AccrualId": str(run.deal.accrual),
        "AgentUserId": str(run.deal.agent),
        "TenantId": str(run.deal.tenant),
    }


def test_spans_tell_what_became_of_the_event_and_only_what_was_stored_has_a_store_span(run):
    expected = {
        "applied": ("applied", "", True),
        "neutral": ("applied", "", True),
        "in-body": ("applied", "", True),
        "conflict": ("conflict", "", True),
        "duplicate": ("duplicate", "", False),
        "unknown-status": ("unknown-status", "", False),
        "invalid": ("dead-lettered", "AgentUserId.missing", False),
        "not-json": ("dead-lettered", "Message.not-json", False),
    }
    expected |= dict.fromkeys(range(100), expected["applied"])
    expected |= dict.fromkeys(range(100, 200), expected["duplicate"])

    def fate(receive, process, store=None):
        return process.attributes["outcome"], process.error, store is not None

    assert {name: fate(*run.spans[name]) for name in expected} == expected


def test_event_that_the_producer_did_not_sample_or_that_is_old_has_no_spans(run):
    assert run.spans["unsampled"] == run.spans["old"] == []


def test_event_without_a_usable_traceparent_begins_a_trace(run):
    for event in run.rootless:
        assert [span.parent for span in roots(run.receiver, event)] == [""]


def test_traces_hold_no_amount_and_no_investor(run):
    sent = "".join(map(str, run.receiver.requests))
    assert str(run.deal.accrual) in sent
    assert AMOUNT not in sent
    assert INVESTOR not in sent


def test_rebuild_traces_only_new_events_and_grpc_and_the_sampler_are_as_set(run):
    deployment, before = run.deployment, len(run.receiver.spans())
    topics, parent = deployment.topics, Parent()
    topics.send(topics.message(created(), headers=parent.headers), created())
    deployment.variables = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": run.receiver.endpoints["grpc"],
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_TRACES_SAMPLER": "parentbased_always_off",
        "OTEL_SERVICE_NAME": "rewards",
    }
    deployment.wipe()

    worker = deployment.run()

    assert worker.logged("skipped-duplicate")
    new = run.receiver.spans()[before:]
    assert [(span.trace, span.service) for span in new] == [(parent.trace, "rewards")] * 3


def test_backlog_is_traced_only_within_a_budget(traced):
    traced.topics.send(*(created() for _ in range(12_000)))
    began = time()

    traced.run()

    names = Counter(span.name for span in traced.receiver.spans())
    assert 0 < names["receive"] <= logs.BURST + logs.LINES_PER_SECOND * (time() - began)
    assert names["receive"] == names["process"] == names["store"]
    assert len(traced.database.facts()) == 12_000


def test_store_span_lasts_until_the_commit_and_a_failing_receiver_stops_nothing(traced):
    traced.variables["OTEL_BSP_SCHEDULE_DELAY"] = "20"
    worker, receiver, parent = traced.start(), traced.receiver, Parent()
    with traced.database.connect() as other, other.transaction():
        other.execute("LOCK rewards.agent_performance IN EXCLUSIVE MODE")
        traced.topics.send(traced.topics.message(created(), headers=parent.headers))
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
        blocked += (
            " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        worker.wait_for(
            lambda: traced.database.value(blocked, "rewards.agent_performance"), "a wait"
        )
        held_at = time()
    [store] = worker.wait_for(lambda: parent.spans(receiver)[2:], "the store span")
    assert store.start < held_at < store.end

    receiver.status = 401
    traced.record(created())
    worker.wait_for_log("traces-not-sent")
    traced.record(created())
    worker.stop()


def test_opentelemetry_is_needed_only_when_traces_are_asked_for(traced, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['opentelemetry'] = None")
    traced.variables["PYTHONPATH"] = str(tmp_path)
    assert "pip install '.[traces]'" in traced.launch().refusal()

    del traced.variables["OTEL_EXPORTER_OTLP_ENDPOINT"]
    traced.topics.send(created())
    traced.run()
    assert len(traced.database.facts()) == 1


@pytest.fixture
def environment(monkeypatch, traced):
    """This process's, asking for traces."""
    monkeypatch.setattr(os, "environ", dict(traced.variables))
    monkeypatch.setattr(tracing, "tracer", None)
    return os.environ


@pytest.mark.parametrize("off", [{"OTEL_SDK_DISABLED": "True"}, {"OTEL_TRACES_EXPORTER": "none"}])
def test_traces_can_be_turned_off_although_an_endpoint_is_set(environment, off):
    environment |= off
    tracing.configure()
    assert tracing.tracer is None


def test_wrong_variable_is_refused_by_name(environment):
    for name, value in [
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_TRACES_SAMPLER", "ratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "1%"),
    ]:
        environment[name] = value
        with pytest.raises(Fatal, match=name):
            tracing.configure()
        del environment[name]
