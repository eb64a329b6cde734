"""The `agent-performance` command."""

from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from dataflow.errors import Fatal, Stale, Unavailable

# Each is the function of that name, in a module that is imported only when it is called.
COMMANDS = (
    "demo",
    "status",
    "wait",
    "show",
    "top",
    "explain",
    "report",
    "cases",
    "dlq",
    "console",
    "verify",
    "void",
    "supersede",
    "import",
    "adopt",
    "init",
    "rebuild",
    "accept-gap",
)
# Those that aren't in the module of their own name.
_MODULES = {"wait": "status", "top": "show", "void": "amending", "supersede": "amending"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name.replace("-", "_")
        module = import_module(f"dataflow.cli.{_MODULES.get(name, name)}")
        command: click.Command = getattr(module, name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Fatal, Stale, Unavailable) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-performance")
def main() -> None:
    """Exact per-agent commission counters: Kafka in, PostgreSQL out.

    Commands read the same REWARDS_* settings as the worker, which is started with:

    \b
      python -m bytewax.run dataflow.flow -r DIR -s 10 -b 0
    """
