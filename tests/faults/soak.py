"""`make chaos`: random faults, one after another, under steady traffic."""

import sys
import tempfile
from collections import Counter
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
def soak(seed, faults, rate):
    """Exits with 0 only if every fault was survived, no row was ever wrong and nothing was lost."""
    directory = Path(tempfile.mkdtemp(prefix="chaos-"))
    click.echo(f"Seed {seed}. Logs are in {directory}, and stay there if anything fails.")
    with (
        Postgres(directory / "postgres") as postgres,
        ApacheKafka(directory / "kafka") as kafka,
        Database(postgres) as database,
        Topics(kafka) as topics,
        Deployment(database, topics, directory) as deployment,
        Site(deployment, seed=seed, per_second=rate) as site,
    ):
        began = monotonic()
        site.start(drift_check_seconds=5)
        survived = Counter()
        for number, fault in enumerate(_plan(seed, faults), 1):
            survived[fault.__name__] += _survives(site, number, fault)
        site.settle()
        wrong, lost = site.wrong_rows(), site.lost_dead_letters()

        for key, problem in wrong.items():
            click.echo(f"Row {key} {problem}")
        figures = {
            "Faults survived": f"{survived.total()} of {faults}, of {len(survived)} kinds",
            "Rows wrong": f"{len(wrong)} of {len(database.rows())}",
            "Dead letters lost": f"{len(lost)} of {len(site.traffic.invalid)}",
            "Dead letters repeated": _repeated(topics.dead_letters()),
            "Valid events sent": len(site.traffic.events),
            "Snapshots checked": site.reader.snapshots,
            "Seconds": round(monotonic() - began),
        }
        click.echo("".join(f"\n{name + ':':<23}{figure}" for name, figure in figures.items()))
    if wrong or lost or survived.total() < faults:
        sys.exit(1)
    rmtree(directory)


def _plan(seed, count):
    """Every kind once, if there is room for that; the rest by weight; all shuffled."""
    random = Random(seed)
    plan = random.sample(list(FAULTS), min(count, len(FAULTS)))
    plan += random.choices(list(FAULTS), list(FAULTS.values()), k=count - len(plan))
    random.shuffle(plan)
    return plan


def _survives(site, number, fault):
    """Whether the workers catch up again unaided, with no row newly wrong."""
    click.echo(f"{number:>4} {fault.__name__:<34} processes: {len(site.processes)}  ", nl=False)
    began, wrong_before = monotonic(), len(site.reader.wrong)
    try:
        fault(site)
        site.await_flow()
        site.reader.look()
        assert len(site.reader.wrong) == wrong_before, "the reader saw a wrong row"
    except (AssertionError, pytest.fail.Exception) as failure:
        click.echo(f"FAILED ({', '.join(each.name for each in site.processes)}): {failure}")
        site.kill()
        site.proxy.cut()
        site.start()
        return False
    click.echo(f"survived, {monotonic() - began:.1f} s")
    return True


def _repeated(letters):
    return len(letters) - len({letter.origin for letter in letters})


if __name__ == "__main__":
    soak()
