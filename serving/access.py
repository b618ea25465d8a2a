"""Who may ask: the checks of a request's Host, its origin and its token."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from oarlock.errors import Error
from oarlock.serving.refusal import Refusal

TOKEN_VARIABLE = "OARLOCK_TOKEN"
_OPEN_PATHS = ("/", "/health")  # they tell nothing of the model, and need no token
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]*)?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_of(authority: str) -> str:
    """The name or the address in `host:port`; empty if it is malformed."""
    found = _AUTHORITY.fullmatch(authority.lower())
    return (found[1] or found[2]) if found else ""


@dataclass(frozen=True)
class Access:
    """The rules of one server."""

    is_local: bool = True  # it listens on a loopback address
    token: str = field(default="", repr=False)
    hosts: Collection[str] = ()  # further names that it is reached by, in lower case

    @classmethod
    def for_address(
        cls, address: str, token: str | None, waives_token: bool, hosts: Collection[str]
    ) -> Access:
        """Raises Error if a server on this address would be open to all by mistake."""
        if token and waives_token:
            raise Error(f"there is a token, from --token or {TOKEN_VARIABLE}. Remove --no-token.")
        if token is not None and not re.fullmatch("[!-~]+", token):
            raise Error("the token must be letters, digits and ASCII punctuation, with no spaces.")
        if not (is_loopback(address) or token or waives_token):
            raise Error(
                f"other machines can reach {address}, so it needs a token. Put one in "
                f"{TOKEN_VARIABLE} or give --token; or to let anyone in, give --no-token."
            )
        names = {_host_of(each) for each in hosts}
        if "" in names:
            raise Error("--allow-host takes a name alone, such as models.example.com.")
        return cls(is_loopback(address), token or "", names)

    def check(self, method: str, path: str, headers: Mapping[str, str]) -> None:
        """Raises Refusal unless the request may go on."""
        authority = headers.get("host", "")
        host = _host_of(authority)
        # Any site can point its own name at 127.0.0.1, and its pages could then read our answers.
        if self.is_local and not (is_loopback(host) or host in self.hosts):
            problem = "the Host header is not this server's. Use localhost, or serve --allow-host."
            raise Refusal(problem, HTTPStatus.FORBIDDEN)
        if self._is_cross_site(method, authority, headers):
            raise Refusal("a page of another site may not call this server.", HTTPStatus.FORBIDDEN)
        if self.token and path not in _OPEN_PATHS and not self._has_token(headers):
            problem = "it needs the server's token, in the header Authorization: Bearer TOKEN."
            raise Refusal(problem, HTTPStatus.UNAUTHORIZED)

    def _is_cross_site(self, method: str, authority: str, headers: Mapping[str, str]) -> bool:
        """Whether a browser sent it for another site's page. Following a link is allowed."""
        if (site := headers.get("sec-fetch-site")) == "same-origin":
            return False  # a page cannot forge this, and a proxy may have changed the Host
        if (origin := headers.get("origin")) is None:
            return method != "GET" and site not in (None, "none")
        theirs = origin.partition("://")[2].lower()
        return not theirs or (theirs != authority.lower() and _host_of(theirs) not in self.hosts)

    def _has_token(self, headers: Mapping[str, str]) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), self.token.encode())
        return is_right and scheme.lower() == "bearer"
