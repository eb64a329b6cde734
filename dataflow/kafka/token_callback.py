"""Signing in with tokens from the user's own function, as Amazon MSK's IAM needs."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from dataflow.errors import Fatal, Unavailable

_SETTING = "REWARDS_KAFKA_TOKEN_CALLBACK"
_MILLISECONDS_FROM = 1e11  # in seconds, that is the year 5138


def token_source(name: str, config: str) -> Callable[[str], tuple[Any, ...]]:
    """An `oauth_cb` for one client. Raises Unavailable or Fatal.

    It fetches the first token now, because the client would wait for 10 s and then hide the cause.
    """
    try:
        function = resolve_name(name)
    except Exception as error:
        cause = error if isinstance(error, ImportError | AttributeError) else type(error).__name__
        raise Fatal(f"{_SETTING}: can't load {name} as MODULE:FUNCTION: {cause}") from None

    def fetch(config: str) -> tuple[Any, ...]:
        try:
            result = function(config)
        except TypeError:
            raise Fatal(f"{_SETTING}: {name} raised TypeError. It gets one argument.") from None
        except Exception as error:  # whose text may hold a secret
            raise Unavailable("kafka", f"{name} raised {type(error).__name__}") from None
        match result:
            case (str(), int() | float() as expiry, *_) if expiry < _MILLISECONDS_FROM:
                return tuple(result)
        raise Fatal(f"{_SETTING}: {name} must return (token, expiry in seconds since 1970).")

    first = [fetch(config)]
    return lambda config: first.pop() if first else fetch(config)
