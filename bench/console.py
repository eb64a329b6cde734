"""Times every page and API call of the console: `python -m bench.console --help`."""

import re
import secrets
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import click
import httpx

from bench.commands import COMMAND, SAMPLE, Bench, filled
from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port

BUDGET_MS = 200

# Payments that lack their agency, each with a suggestion. The last few have a rare cause.
# As many again have been decided.
CASES = """
INSERT INTO rewards.agent_performance_cases
    (identity, reason, cause, received_at, draft, accrual_id, kind, state, suggestions, due_at)
SELECT md5('case' || n)::uuid, cause, cause, now() - n * interval '1 second',
       jsonb_build_object('fields', fields - 'TenantId',
                          'faults', '{{"TenantId": {{"problem": "missing"}}}}'::jsonb),
       (fields ->> 'AccrualId')::uuid, 'Paid', (ARRAY['open', 'dropped'])[n % 2 + 1],
       jsonb_build_array(jsonb_build_object(
           'action', 'repair', 'confidence', 0.9, 'evidence', 'the only agency', 'fields', fields
       )), 'infinity'
FROM generate_series(0, 2 * {cases} - 1) AS n, LATERAL (
    SELECT CASE WHEN n < 2 * {cases} - 10 THEN 'TenantId.missing'
                ELSE 'TenantId.empty' END AS cause,
           jsonb_build_object(
               'AccrualId', md5('lost' || n)::uuid, 'ToStatus', 'Paid',
               'AgentUserId', md5('agent' || n % {rows} / 2)::uuid,
               'TenantId', md5('tenant' || n % {rows} % 50)::uuid,
               'CommissionAmount.Value', '100.00', 'CommissionAmount.CurrencyId', 'RUB'
           ) AS fields
) AS made;

INSERT INTO rewards.agent_performance_decisions
    (case_id, stage, decided_by, action, evidence, changes, to_study)
SELECT id, 'person', 'bench', 'drop', 'a bench', '[]', false
FROM rewards.agent_performance_cases WHERE state = 'dropped';

-- The agent of case 3 is a busy one.
INSERT INTO rewards.agent_performance_facts
SELECT md5('busy' || n)::uuid, 'Created', md5('agent1')::uuid, md5('tenant2')::uuid, 'RUB', 100,
       NULL, at, false, NULL, at, 1, 2, n, 1
FROM generate_series(1, {busy}) AS n,
     LATERAL (SELECT timestamptz '2026-01-01Z' + n * interval '1 minute' AS at) AS clock;
"""
BUSY_AGENT = "SELECT md5('agent1')::uuid"


@click.command()
@click.option("--facts", default=10_000_000, show_default=True)
@click.option("--rows", default=20_000, show_default=True)
@click.option("--cases", default=100_000, show_default=True, help="Open ones.")
@click.option("--busy", default=50_000, show_default=True, help="More facts for one agent.")
@click.option("--times", default=20, show_default=True)
def main(facts: int, rows: int, cases: int, busy: int, times: int) -> None:
    """Times the real console over HTTP. Exits 1 if any request takes 200 ms or more."""
    with filled(facts, rows) as bench:
        bench.database.execute(CASES.format(cases=cases, rows=rows, busy=busy))
        bench.database.execute("VACUUM ANALYZE")
        token, port, tokens = secrets.token_hex(), free_port(), bench.folder / "tokens"
        tokens.write_text(f"reviewer bench {token}\n")
        environment = bench.environment | {"REWARDS_CONSOLE_TOKENS": str(tokens)}
        command = [COMMAND, "console", "--port", str(port)]
        console = Child(command, bench.folder / "console.log", env=environment)
        try:
            console.wait_until_ready("The console", lambda: "Console:" in console.log.read_text())
            with httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False, timeout=60) as web:
                web.headers["Authorization"] = f"Bearer {token}"
                web.post("/sign-in", data=_form(web, "/sign-in") | {"token": token})
                began = time.monotonic()
                console.wait_until_ready("The chart", lambda: "<svg" in web.get("/").text, 600)
                click.echo(f"The chart is first drawn after {time.monotonic() - began:.1f} s")
                slowest = _measure(bench, web, times)
        finally:
            console.end()
    raise SystemExit(slowest >= BUDGET_MS)


def _measure(bench: Bench, web: httpx.Client, times: int) -> float:
    _, agent, tenant = bench.database.execute(SAMPLE).fetchone()
    (busy,) = bench.database.execute(BUSY_AGENT).fetchone()
    pages = {
        "overview": "/",
        "agent": f"/agents/{agent}",
        "agent, one number": f"/agents/{agent}?tenant={tenant}&counter=paid",
        "agent, CSV": f"/agents/{agent}/facts.csv",
        "busy agent": f"/agents/{busy}",
        "cases": "/cases",
        "largest group": "/cases/group?cause=TenantId.missing",
        "rare group": "/cases/group?cause=TenantId.empty",
        "case": "/cases/1",
        "busy agent's case": "/cases/3",
        "history": "/history",
        "API: agent": f"/api/agents/{agent}",
        "API: status": "/api/status",
    }
    click.echo(f"{'':20} {'median':>9} {'slowest':>9}")
    slowest = [_report(name, partial(web.get, url), 200, times) for name, url in pages.items()]
    form = _form(web, "/cases/1") | {"action": "drop", "version": "0"}
    check = partial(web.post, "/cases/1", data=form)
    review = partial(web.get, check().headers["Location"])
    return max(
        *slowest, _report("review", review, 200, times), _report("decide", check, 303, times)
    )


def _report(name: str, ask: Callable[[], httpx.Response], status: int, times: int) -> float:
    answers = [ask() for _ in range(times)]
    if wrong := {each.status_code for each in answers} - {status}:
        raise click.ClickException(f"{name} answered {wrong}")
    taken = [each.elapsed.total_seconds() * 1000 for each in answers]
    click.echo(f"{name:20} {median(taken):6.0f} ms {max(taken):6.0f} ms")
    return max(taken)


def _form(web: httpx.Client, url: str) -> dict[str, str]:
    return dict(re.findall(r'name="(csrf_token)"[^>]* value="([^"]+)"', web.get(url).text))


if __name__ == "__main__":
    main()
