"""The console's settings: the worker's, and who may come in."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Self

from pydantic import field_validator, model_validator
from pydantic_settings import NoDecode

from dataflow.console import prefix
from dataflow.settings import Settings


class ConsoleSettings(Settings):
    console_tokens: Path | None = None
    console_https: bool = False
    console_path_prefix: str = ""
    console_proxy_name_header: str | None = None
    console_proxy_role_header: str | None = None
    console_proxy_networks: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()

    @field_validator("console_path_prefix")
    @classmethod
    def _prefix(cls, path: str) -> str:
        if not re.fullmatch(prefix.PATTERN, path := path.removesuffix("/")):
            raise ValueError("write a path that starts with a slash, such as /performance")
        return path

    @field_validator("console_proxy_networks", mode="before")
    @classmethod
    def _networks(cls, listed: object) -> object:
        if not isinstance(listed, str):
            return listed
        try:
            return tuple(ip_network(each.strip()) for each in listed.split(","))
        except ValueError:
            raise ValueError("list addresses or networks, separated by commas") from None

    @model_validator(mode="after")
    def _whole_proxy(self) -> Self:
        headers = self.console_proxy_name_header, self.console_proxy_role_header
        parts = (*headers, self.console_proxy_networks)
        if any(parts) and not all(parts):
            raise ValueError(
                "set all of REWARDS_CONSOLE_PROXY_NAME_HEADER, _ROLE_HEADER and _NETWORKS, or none"
            )
        return self
