"""Calling a running hub's HTTP routes."""

import json
import logging
import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import urlencode, urlsplit

from bidhall.agents.link import listed, websocket_url
from bidhall.protocols.cards import AgentCard
from bidhall.protocols.errors import HubError

log = logging.getLogger("bidhall")


class _OutOfService(HubError):
    """Another hub may do."""


def call_hub(hubs: str, method: str, route: str, token: str | None = None) -> Any:
    """Of several hubs, the first that is in service answers."""
    *preferred, last = listed(hubs)
    for hub in preferred:
        with suppress(_OutOfService):
            return _call(hub, method, route, token)
    return _call(last, method, route, token)


def call_each(hubs: str, route: str) -> dict[str, Any]:
    """The answer of each hub that is in service. The others are warned of, unless none is."""
    answers, faults = {}, []
    for hub in listed(hubs):
        try:
            answers[hub] = _call(hub, "GET", route, None)
        except _OutOfService as fault:
            faults.append(fault)
    if not answers:
        raise faults[0]
    for each in faults:
        log.warning("one hub is left out: %s", each)
    return answers


def _call(hub: str, method: str, route: str, token: str | None) -> Any:
    """No redirect is followed and no proxy is used, so the token goes to this hub alone."""
    address = urlsplit(websocket_url(hub))
    token = token or os.environ.get("BIDHALL_TOKEN", "").strip()
    connection = (HTTPSConnection if address.scheme == "wss" else HTTPConnection)(address.netloc, timeout=10)
    try:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request(method, address.path.removesuffix("/ws") + route, headers=headers)
        response = connection.getresponse()
        text = response.read()
        if response.status in (502, 503, 504) and not text.startswith(b"{"):
            raise _OutOfService(f"the proxy at {hub} cannot reach its hub (status {response.status})")
        body = json.loads(text)
    except SSLCertVerificationError as error:
        cure = "if it is self-signed, set SSL_CERT_FILE to a copy of it"
        raise _OutOfService(
            f"the certificate of {hub} is not trusted ({error.verify_message}); {cure}"
        ) from None
    except OSError as error:
        raise _OutOfService(f"cannot reach a hub at {hub} ({error}); start one with `bidhall hub`") from None
    except (HTTPException, ValueError):
        raise HubError(f"{hub} does not answer as a bidhall hub") from None
    finally:
        connection.close()
    if response.status != 200:
        refusal = _OutOfService if response.status in (502, 503) else HubError
        raise refusal(f"the hub said no: {body.get('detail') if isinstance(body, dict) else body}")
    return body


def fetch_cards(hub: str, *, skill: str | None = None, tag: str | None = None) -> list[AgentCard]:
    query = urlencode({name: value for name, value in {"skill": skill, "tag": tag}.items() if value})
    cards = call_hub(hub, "GET", f"/agents?{query}")
    try:
        return [AgentCard.model_validate(card) for card in cards]
    except (TypeError, ValueError):
        raise HubError(f"{hub} does not answer as a bidhall hub") from None
