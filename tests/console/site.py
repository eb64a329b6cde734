"""The real console beside a real worker, and its visitors."""

import re
import sys
from uuid import uuid4

import httpx

from tests.correction.office import CURRENCIES, Office
from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.worker import Worker

PEOPLE = {"Ann Lee": "reviewer", "Bob": "reviewer", "Rita": "reader"}
_HIDDEN = ("csrf_token", "version", "next", "listed", "total", "latest")
TOKENS = {name: uuid4().hex for name in PEOPLE}


def launch(deployment, **settings):
    """The console's process, and its address."""
    process = Worker(
        [sys.executable, "-m", "dataflow.cli", "console", "--port", "0"],
        deployment.environment(currencies=CURRENCIES, **settings),
        deployment.directory / f"console-{len(deployment.workers)}.log",
    )
    deployment.workers.insert(0, process)
    found = process.wait_for(
        lambda: re.search(r"Console: (\S+)\n", process.output()), "its address"
    )
    return process, found[1]


class Visitor(httpx.Client):
    """A browser without scripts."""

    def __init__(self, url, **options):
        super().__init__(
            base_url=url,
            follow_redirects=True,
            trust_env=False,
            verify=False,  # there is no TLS here, and loading certificates is slow
            timeout=PATIENCE_SECONDS,
            **options,
        )

    def form(self, page):
        """The hidden fields of a page's forms."""
        fields = re.findall(r'<input[^>]* name="(\w+)"[^>]* value="([^"]*)"', page.text)
        return {name: value for name, value in fields if name in _HIDDEN}

    def submit(self, page, **fields):
        """Posts a page's form to it, and waits out any work that this starts."""
        answer = self.post(page.url, data=self.form(page) | fields)
        if not answer.url.path.startswith("/reviews/"):
            return answer
        return self.until(answer.url, 'data-refresh=""')

    def until(self, url, text):
        return wait_for(lambda: text in (page := self.get(url)).text and page, f"{text} in {url}")


class Site(Office):
    def __init__(self, deployment, stack):
        self.tokens = tokens = deployment.directory / "tokens"
        lines = (f"{role} {name} {TOKENS[name]}\n" for name, role in PEOPLE.items())
        tokens.write_text("# Who may come in\n\n" + "".join(lines))
        super().__init__(deployment)
        self.console, self.url = launch(deployment, console_tokens=tokens)
        self._stack = stack

    def visitor(self, name=None, **options):
        visitor = self._stack.enter_context(Visitor(self.url, **options))
        if name:
            assert visitor.submit(visitor.get("/sign-in"), token=TOKENS[name]).url.path == "/"
        return visitor

    def api(self, path):
        return self.visitor(headers={"Authorization": f"Bearer {TOKENS['Rita']}"}).get(path)

    def filed(self, *origins):
        """The pages of their cases, once the console has filed them."""
        found = [self.console.wait_for(lambda o=o: self.find(o), "its case") for o in origins]
        return [f"/cases/{case.id}" for case in found]
