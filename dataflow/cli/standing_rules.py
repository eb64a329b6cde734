"""`cases rule`."""

import click
from msgspec import structs

from dataflow.admin.amend.record import Author
from dataflow.cli.conventions import json_option, login, print_json, print_table
from dataflow.correction.cases import learned
from dataflow.correction.intake import privacy
from dataflow.correction.rules.repairs import STANDING_RULES
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store import schema, standing_rules
from dataflow.store.connection import session


@click.command("rule")
@click.argument("name", required=False)
@click.option("--remove", is_flag=True, help="Withdraw the rule. Repairs that it made stay.")
@click.option("--by", default=login, help="Who decides. Default: your login.")
@click.option("--note", help="Why, for the record.")
@json_option
def standing_rule(name: str | None, remove: bool, by: str, note: str | None, as_json: bool) -> None:
    """List the standing rules, or approve one.

    A standing rule lets the corrector assume something that you know of the producer. It applies
    to open cases too. A running corrector follows a change within ten seconds.

    \b
    Examples:
      agent-performance cases rule
      agent-performance cases rule whole-payments --note "We never pay in parts"
      agent-performance cases rule whole-payments --remove
    """
    if name is None and (remove or note):
        raise click.UsageError("Give the rule's name.")
    if name and not remove and name not in STANDING_RULES:
        raise click.UsageError(
            f"The rules are: {', '.join(STANDING_RULES)}. `cases model` offers others."
        )
    author = Author(by, note)
    if privacy.holds_a_guid(note or ""):
        raise Fatal("A note may not hold a GUID, since it might be an investor's.")
    with session(DatabaseSettings.load()) as connection:
        schema.require_current(connection)
        change = standing_rules.withdraw if remove else standing_rules.approve
        if name and not change(connection, name, author.name, author.reason):
            state = "isn't in force" if remove else "is in force already"
            raise Fatal(f"The rule {name} {state}, so nothing was changed.")
        approvals = standing_rules.approvals(connection)

    in_force = {each.name for each in approvals if each.withdrawn_at is None}
    rules = [{"name": n, "in_force": n in in_force, "means": m} for n, m in STANDING_RULES.items()]
    rules += [
        {"name": e.name, "in_force": True, "means": learned.meaning(e)}
        for e in approvals
        if e.edit and e.withdrawn_at is None
    ]
    if as_json:
        print_json({"rules": rules, "approvals": approvals})
        return
    print_table("Standing rules", ("Rule", "In force", "Means"), [[*r.values()] for r in rules])
    headers = ("Rule", "Approved by", "When", "Note", "Withdrawn by", "When", "Note")
    print_table("Approvals", headers, [structs.astuple(e)[: len(headers)] for e in approvals])
