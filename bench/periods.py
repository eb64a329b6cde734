"""Times periods against their targets: `python -m bench.periods --help`."""

from decimal import Decimal
from functools import partial
from pathlib import Path

import click

from bench.check import Failed
from bench.commands import filled, work_option
from bench.console import serving, time_request
from bench.heat import Heat
from bench.processes import run_to_end

QUARTER = "2025-Q1"  # all of the benchmark's ledger is dated in it

_BUSIEST = """
    SELECT {0}, sum(facts) / sum(sum(facts)) OVER () FROM rewards.agent_performance_totals
    GROUP BY 1 ORDER BY 2 DESC LIMIT 1
"""
_ACCRUED = "SELECT sum(commission_accrued_total) FROM rewards.agent_performance"


@click.command()
@click.option("--facts", default=10_000_000, show_default=True)
@click.option("--times", default=20, show_default=True, help="Of each request.")
@work_option
def main(facts: int, times: int, work: Path) -> None:
    """Times the real API and commands. Exits 1 if one misses its target."""
    with filled(facts, work) as heat, heat.servers.connect() as database:
        (agent, agents_share), (tenant, tenants_share) = (
            database.execute(_BUSIEST.format(column)).fetchone()
            for column in ("agent_user_id", "tenant_id")
        )
        click.echo(f"Of all facts the agent has {agents_share:.1%}, the agency {tenants_share:.1%}")
        file = heat.logs / "report.xlsx"
        met = [
            _command(heat, "report, CSV", 10, 200, "report", "--period", QUARTER, "--csv"),
            _command(heat, "report, JSON", 10, 200, "report", "--period", QUARTER, "--json"),
            _command(
                heat, "report, workbook", 10, 200, "report", "--period", QUARTER, "--xlsx", file
            ),
            _command(heat, "verify", 12, None, "verify"),
        ]
        with serving(heat) as (_, web):
            rows = web.get(f"/api/report?period={QUARTER}").json()["rows"]
            (accrued,) = database.execute(_ACCRUED).fetchone()
            if sum(Decimal(row["change"]["accrued"]) for row in rows) != accrued:
                raise Failed("the quarter's report doesn't add up to the rows")
            for name, path, budget in (
                ("agent's period", f"/api/agents/{agent}", 50),
                ("agency's ranking", f"/api/tenants/{tenant}/agents", 300),
            ):
                ask = partial(web.get, path, params={"period": QUARTER})
                ask()  # the first request loads code
                met.append(time_request(name, ask, 200, times) < budget)
    raise SystemExit(not all(met))


def _command(heat: Heat, name: str, seconds: int, mb: int | None, *arguments: object) -> bool:
    command = heat.contestant.cli(heat.servers, heat.dataset, *map(str, arguments))
    run = run_to_end([command], heat.servers.logs("periods"), 600)
    click.echo(f"{name:20} {run['seconds']:6.2f} s {run['peak_mb']:6.0f} MB")
    return run["seconds"] < seconds and (mb is None or run["peak_mb"] < mb)


if __name__ == "__main__":
    main()
