"""Who may talk to the hub."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from bidhall.protocols.namespaces import INSTRUCTOR
from bidhall.registry.roster import Roster


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """The operator's token opens everything. Without a `join_token`, this machine's programs may join freely.

    With a `roster`, everyone needs a token of their own, and the `join_token` opens nothing.
    """

    operator_token: str
    join_token: str | None = None
    roster: Roster | None = None

    @property
    def needs_token(self) -> bool:
        return self.join_token is not None or self.roster is not None

    def is_operator(self, token: str | None) -> bool:
        return _same(token, self.operator_token)

    def student_of(self, token: str | None) -> str | None:
        """The student's handle. None for the operator's token, and for one that is unknown or revoked."""
        return self.roster.student_of(token) if self.roster else None

    def owner_of(self, token: str | None) -> str | None:
        return INSTRUCTOR if self.is_operator(token) else self.student_of(token)

    def admits(self, token: str | None) -> bool:
        if self.roster:
            return self.owner_of(token) is not None
        return self.join_token is None or _same(token, self.join_token) or self.is_operator(token)

    def objection(self, host: str, origin: str | None) -> str | None:
        """Why a request with these headers is refused, if it is.

        A web page in the user's browser can reach loopback. It betrays itself by its Origin or, if it has
        pointed its own domain name at this machine, by its Host.
        """
        try:
            if not self.needs_token and not is_loopback(urlsplit(f"//{host}").hostname):
                return "this hub answers only to a loopback address such as 127.0.0.1"
            if origin is not None and urlsplit(origin).netloc.lower() != host.lower():
                return "this hub does not take requests from other sites' pages"
        except ValueError:
            return "the Host or Origin header is malformed"
        return None


def _same(token: str | None, expected: str) -> bool:
    if not token:
        return False
    return hmac.compare_digest(token.encode(), expected.encode())
