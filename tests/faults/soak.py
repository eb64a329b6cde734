"""`make chaos`: random faults, one after another, under steady traffic."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from shutil import rmtree
from time import monotonic

import click
import pytest

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.postgres import Postgres
from tests.faults.catalogue import FAULTS
from tests.faults.site import Site
from tests.support.database import Database
from tests.support.deployment import Deployment
from tests.support.topics import Topics


@click.command()
@click.option("--seed", default=1, show_default=True, help="Picks the faults and the events.")
@click.option("--faults", default=100, show_default=True, type=click.IntRange(1))
@click.option("--rate", default=20, show_default=True, type=click.IntRange(1), help="A second.")
@click.option("--sites", default=1, show_default=True, type=click.IntRange(1), help="Side by side.")
def soak(seed, faults, rate, sites):
    """Exits with 0 only if every fault was survived, no row was ever wrong and nothing was lost.

    Each site has servers and workers of its own, and takes its share of the faults.
    """
    directory = Path(tempfile.mkdtemp(prefix="chaos-"))
    click.echo(f"Seed {seed}. Logs are in {directory}, and stay there if anything fails.")
    began, plan = monotonic(), list(enumerate(_plan(seed, faults), 1))
    with ProcessPoolExecutor(sites, get_context("spawn")) as processes:
        shares = [
            processes.submit(_strike, directory / f"site-{n + 1}", seed + n, rate, plan[n::sites])
            for n in range(sites)
        ]
        total = sum((share.result() for share in shares), Counter())

    kinds = len({fault for _, fault in plan})
    figures = {
        "Faults survived": f"{total['survived']} of {faults}, of {kinds} kinds",
        "Rows wrong": f"{total['wrong']} of {total['rows']}",
        "Dead letters lost": f"{total['lost']} of {total['invalid']}",
        "Dead letters repeated": total["repeated"],
        "Valid events sent": total["events"],
        "Snapshots checked": total["snapshots"],
        "Seconds": round(monotonic() - began),
    }
    click.echo("".join(f"\n{name + ':':<23}{figure}" for name, figure in figures.items()))
    if total["wrong"] or total["lost"] or total["survived"] < faults:
        sys.exit(1)
    rmtree(directory)


def _strike(directory, seed, rate, plan):
    """One site's figures."""
    with (
        Postgres(directory / "postgres") as postgres,
        ApacheKafka(directory / "kafka") as kafka,
        Database(postgres) as database,
        Topics(kafka) as topics,
        Deployment(database, topics, directory) as deployment,
        Site(deployment, seed=seed, per_second=rate) as site,
    ):
        site.start(drift_check_seconds=5)
        survived = sum(_survives(site, number, fault) for number, fault in plan)
        site.settle()
        wrong = site.wrong_rows()
        for key, problem in wrong.items():
            click.echo(f"{directory.name}: row {key} {problem}")
        return Counter(
            survived=survived,
            wrong=len(wrong),
            rows=len(database.rows()),
            lost=len(site.lost_dead_letters()),
            invalid=len(site.traffic.invalid),
            repeated=_repeated(topics.dead_letters()),
            events=len(site.traffic.events),
            snapshots=site.reader.snapshots,
        )


def _plan(seed, count):
    """Every kind once, if there is room for that; the rest by weight; all shuffled."""
    random = Random(seed)
    plan = random.sample(list(FAULTS), min(count, len(FAULTS)))
    plan += random.choices(list(FAULTS), list(FAULTS.values()), k=count - len(plan))
    random.shuffle(plan)
    return plan


def _survives(site, number, fault):
    """Whether the workers catch up again unaided, with no row newly wrong."""
    where = f"{site.deployment.directory.name}, processes: {len(site.processes)}"
    what = f"{number:>4} {fault.__name__:<40} {where} "
    began, wrong_before = monotonic(), len(site.reader.wrong)
    try:
        fault(site)
        site.await_flow()
        site.reader.look()
        assert len(site.reader.wrong) == wrong_before, "the reader saw a wrong row"
    except (AssertionError, pytest.fail.Exception) as failure:
        click.echo(f"{what} FAILED ({', '.join(each.name for each in site.processes)}): {failure}")
        site.kill()
        site.proxy.cut()
        site.start()
        return False
    click.echo(f"{what} survived, {monotonic() - began:.1f} s")
    return True


def _repeated(letters):
    return len(letters) - len({letter.origin for letter in letters})


if __name__ == "__main__":
    soak()
