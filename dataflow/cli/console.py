"""`agent-performance console`."""

import click

from dataflow.console import INSTALL, is_installed
from dataflow.errors import Fatal


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 for any."
)
def console(host: str, port: int) -> None:
    """Serve the web console and the read API.

    REWARDS_CONSOLE_TOKENS names a file of ROLE NAME TOKEN lines; a role is reader or reviewer.
    Without it, one reviewer's token is made and printed.

    \b
    Example:
      agent-performance console --port 8080
    """
    if not host.strip():
        raise click.BadParameter("give an address.", param_hint="--host")
    if not is_installed():
        raise Fatal(INSTALL)
    from dataflow.console.server import serve

    serve(host, port, click.echo)
