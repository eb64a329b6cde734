"""The web console for support staff, and the read API. Its modules need the `console` extra."""

from importlib.util import find_spec

INSTALL = "The console needs its extra. In a checkout: pip install '.[console]'"


def is_installed() -> bool:
    extra = "fastapi jinja2 python_multipart uvicorn wtforms"
    return all(map(find_spec, extra.split()))
