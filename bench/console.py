"""Times every page and API call of the console: `python -m bench.console --help`."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import click
import httpx
import psycopg

from bench.commands import SAMPLE, filled, work_option
from bench.contestants import Product
from bench.heat import Heat
from bench.processes import Processes
from dataflow.demo.ports import HOST, free_port

BUDGET_MS = 200

# Payments that lack their agency, each with a suggestion. The last few have a rare cause.
# As many again have been decided. Case 3 is the busiest agent's.
CASES = """
WITH accounts AS (
    SELECT array_agg(agent_user_id ORDER BY deals_won_count DESC, tenant_id) AS agents,
           array_agg(tenant_id ORDER BY deals_won_count DESC, tenant_id) AS tenants,
           count(*) AS total
    FROM rewards.agent_performance
)
INSERT INTO rewards.agent_performance_cases
    (identity, reason, cause, received_at, draft, accrual_id, kind, state, suggestions, due_at)
SELECT md5('case' || n)::uuid, cause, cause, now() - n * interval '1 second',
       jsonb_build_object('fields', fields - 'TenantId',
                          'faults', '{{"TenantId": {{"problem": "missing"}}}}'::jsonb),
       (fields ->> 'AccrualId')::uuid, 'Paid', (ARRAY['open', 'dropped'])[n % 2 + 1],
       jsonb_build_array(jsonb_build_object(
           'action', 'repair', 'confidence', 0.9, 'evidence', 'the only agency', 'fields', fields
       )), 'infinity'
FROM accounts, generate_series(0, 2 * {cases} - 1) AS n, LATERAL (
    SELECT CASE WHEN n < 2 * {cases} - 10 THEN 'TenantId.missing'
                ELSE 'TenantId.empty' END AS cause,
           jsonb_build_object(
               'AccrualId', md5('lost' || n)::uuid, 'ToStatus', 'Paid',
               'AgentUserId', agents[1 + (n + total - 2) % total],
               'TenantId', tenants[1 + (n + total - 2) % total],
               'CommissionAmount.Value', '100.00', 'CommissionAmount.CurrencyId', 'RUB'
           ) AS fields
) AS made;

INSERT INTO rewards.agent_performance_decisions
    (case_id, stage, decided_by, action, evidence, changes, to_study)
SELECT id, 'person', 'bench', 'drop', 'a bench', '[]', false
FROM rewards.agent_performance_cases WHERE state = 'dropped';
"""
MESSAGE = "SELECT message_id FROM rewards.agent_performance_facts WHERE accrual_id = %s"
IS_INDEXED = """
SELECT true FROM rewards.agent_performance_message_ids_position
WHERE commit_number = (SELECT max(commit_number) FROM rewards.agent_performance_runs)
"""
BUSY_AGENT = "SELECT agent_user_id FROM rewards.agent_performance ORDER BY deals_won_count DESC"


@click.command()
@click.option("--facts", default=10_000_000, show_default=True)
@click.option("--cases", default=100_000, show_default=True, help="Open ones.")
@click.option("--times", default=20, show_default=True)
@work_option
def main(facts: int, cases: int, times: int, work: Path) -> None:
    """Times the real console over HTTP. Exits 1 if any request takes 200 ms or more."""
    with filled(facts, work) as heat, heat.servers.connect() as database:
        database.execute(CASES.format(cases=cases))
        database.execute("VACUUM ANALYZE")
        with serving(heat) as (console, web):
            began = time.monotonic()
            console.wait_until(lambda: "<polyline" in web.get("/").text, 600, "draw the chart")
            click.echo(f"The chart is first drawn after {time.monotonic() - began:.1f} s")
            console.wait_until(lambda: database.execute(IS_INDEXED).fetchone(), 3600, "index ids")
            click.echo(f"Message ids are indexed after {time.monotonic() - began:.1f} s")
            slowest = _measure(database, web, times)
    raise SystemExit(slowest >= BUDGET_MS)


@contextmanager
def serving(heat: Heat) -> Iterator[tuple[Processes, httpx.Client]]:
    """The real console, and a client that has signed in to it."""
    token, port, tokens = secrets.token_hex(), free_port(), heat.state / "tokens"
    tokens.write_text(f"reviewer bench {token}\n")
    product = Product(settings={"REWARDS_CONSOLE_TOKENS": str(tokens)})
    command = product.cli(heat.servers, heat.dataset, "console", "--port", str(port))
    with (
        Processes([command], heat.servers.logs("console")) as console,
        httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False, timeout=60) as web,
    ):
        console.wait_until(lambda: console.logged(b"Console:"), 90, "start")
        web.headers["Authorization"] = f"Bearer {token}"
        web.post("/sign-in", data=_form(web, "/sign-in") | {"token": token})
        yield console, web


def _measure(database: psycopg.Connection, web: httpx.Client, times: int) -> float:
    accrual, agent, tenant = database.execute(SAMPLE).fetchone()
    (busy,) = database.execute(BUSY_AGENT).fetchone()
    (message,) = database.execute(MESSAGE, [accrual]).fetchone()
    pages = {
        "accrual": f"/accruals/{accrual}",
        "agency": f"/agencies/{tenant}",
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
    slowest = [time_request(name, partial(web.get, url), 200, times) for name, url in pages.items()]
    sought = {"agent": agent, "agency": tenant, "accrual": accrual, "message": message}
    sought |= {"case": "#3", "short form": f"{str(accrual)[:8]}…{str(accrual)[-4:]}"}
    sought |= {"4 characters": str(accrual)[:4], "4 digits": "1234", "nothing": "no-such-id"}
    for name, text in sought.items():
        find = partial(web.get, "/search", params={"q": str(text)}, follow_redirects=True)
        slowest.append(time_request(f"search: {name}", find, 200, times))
    form = _form(web, "/cases/1") | {"action": "drop", "version": "0"}
    check = partial(web.post, "/cases/1", data=form)
    review = partial(web.get, check().headers["Location"])
    return max(
        *slowest,
        time_request("review", review, 200, times),
        time_request("decide", check, 303, times),
    )


def time_request(name: str, ask: Callable[[], httpx.Response], status: int, times: int) -> float:
    answers = [ask() for _ in range(times)]
    if wrong := {each.status_code for each in answers} - {status}:
        raise click.ClickException(f"{name} answered {wrong}")
    taken = [sum(s.elapsed.total_seconds() for s in (*a.history, a)) * 1000 for a in answers]
    click.echo(f"{name:20} {median(taken):6.0f} ms {max(taken):6.0f} ms")
    return max(taken)


def _form(web: httpx.Client, url: str) -> dict[str, str]:
    return dict(re.findall(r'name="(csrf_token)"[^>]* value="([^"]+)"', web.get(url).text))


if __name__ == "__main__":
    main()
