"""Where a provider's server is, and the key for it: from the environment, or else from `.env`."""

import io
import ipaddress
import os
import re
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bidhall.protocols.errors import InputError
from bidhall.protocols.text import cut, printable
from bidhall.security.fingerprints import gateway_context
from bidhall.security.redaction import hide

CONNECT_SECONDS = 10.0
OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Service:
    """A provider's default address, and the variables that give another address and the key."""

    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]


SERVICES = {
    "anthropic": Service("https://api.anthropic.com", ("ANTHROPIC_BASE_URL",), ("ANTHROPIC_API_KEY",)),
    "openai": Service("https://api.openai.com/v1", ("OPENAI_BASE_URL",), ("OPENAI_API_KEY",)),
    "google": Service(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_BASE_URL",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "openrouter": Service("https://openrouter.ai/api/v1", ("OPENROUTER_BASE_URL",), ("OPENROUTER_API_KEY",)),
    "ollama": Service(
        f"http://127.0.0.1:{OLLAMA_PORT}", ("OLLAMA_BASE_URL", "OLLAMA_HOST"), ("OLLAMA_API_KEY",)
    ),
}


@dataclass(frozen=True)
class Variable:
    """A setting's name and value, and whether it came from `.env`."""

    name: str
    value: str = ""
    from_file: bool = False


def find_variable(names: tuple[str, ...], *, file_only: bool = False) -> Variable:
    """The first of these that is set in the environment, or else in the current folder's `.env`."""
    for name in () if file_only else names:
        if value := os.environ.get(name, "").strip():
            return Variable(name, value)
    if (file := Path(".env")).is_file():
        from dotenv import dotenv_values

        from bidhall.storage.text import read_text

        values = dotenv_values(stream=io.StringIO(read_text(file)), interpolate=False)
        for name in names:
            if value := (values.get(name) or "").strip():
                return Variable(name, value, from_file=True)
    return Variable(names[0])


class Endpoint:
    """The server of one of the `SERVICES`. Raises InputError if its address or its key cannot be right."""

    def __init__(self, service: str) -> None:
        known = SERVICES[service]
        address = find_variable(known.url_variables)
        # A folder may come from someone else, so its `.env` must not redirect a key from the environment.
        key = find_variable(known.key_variables, file_only=address.from_file)
        self.url_variable, self.key_variable, self.key = address.name, key.name, key.value
        self._url_from_file = address.from_file
        if not re.fullmatch(r"[!-~]*", self.key):
            raise InputError(f"{key.name} holds a space or an odd character; copy the key again")
        if key.from_file:
            hide(self.key)
        try:
            self.url = address.value or known.url
            self.url = _ollama_url(self.url) if service == "ollama" else self.url
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
            if not re.fullmatch(r"\S+", self.url) or not self.url.isprintable():
                raise ValueError
        except ValueError:
            raise InputError(f"{address.name} is not a URL; write it as http://HOST:PORT") from None
        self.host = parts.hostname
        self.port = parts.port or (443 if parts.scheme == "https" else 80)
        self.address = parts.netloc.rpartition("@")[2]  # There may be a password before the @.
        self.hosted = self.host.endswith((".openai.com", ".openai.azure.com"))
        """Whether it is OpenAI's own service, which differs from the servers that imitate it."""
        self.is_ollama = service == "ollama" or parts.port == OLLAMA_PORT
        self.is_local = _is_loopback(self.host)
        self.takes_sdk_variables = service in ("anthropic", "openai") and not address.from_file
        """Whether the headers that an SDK reads from the environment are meant for this server."""
        self._needs_key = self.hosted or service not in ("openai", "ollama")

    def require_key(self, spec: str) -> None:
        if self._needs_key and not self.key:
            where = f"in .env, beside {self.url_variable}" if self._url_from_file else "or put it in .env"
            other = ", or OPENAI_BASE_URL for another server" if self.hosted else ""
            raise InputError(f"{spec} needs a key; set {self.key_variable} ({where}){other}")

    @property
    def key_place(self) -> str:
        """Where the key is looked for, in words."""
        beside = f" in .env, beside {self.url_variable}" if self._url_from_file else ""
        return self.key_variable + beside

    def client_options(self, seconds: float | None) -> dict[str, Any]:
        """The options for an HTTP client. A proxy cannot reach this machine, so none is used for it."""
        import httpx2

        return {
            "trust_env": not self.is_local,
            "verify": gateway_context(self.url) or _trusted_certificates(),
            "timeout": httpx2.Timeout(seconds, connect=CONNECT_SECONDS),
        }

    @property
    def through_proxy(self) -> bool:
        from urllib.request import getproxies, proxy_bypass

        proxied = {urlsplit(self.url).scheme, "all"} & getproxies().keys()
        return bool(proxied) and not self.is_local and not proxy_bypass(self.host)

    def quote(self, text: str) -> str:
        """The server's words on one short line. The key is removed first, since shortening could leave half of it."""
        if self.key:
            # A placeholder such as "x" is also a part of ordinary words.
            pattern = re.escape(self.key) if len(self.key) >= 8 else rf"(?<!\w){re.escape(self.key)}(?!\w)"
            text = re.sub(pattern, "[key]", text)
        return printable(cut(" ".join(text.split()), 300))


def _ollama_url(written: str) -> str:
    """OLLAMA_HOST is also the server's own setting, so it may lack a scheme or a port, or say 0.0.0.0."""
    if "://" not in written:
        host = f"127.0.0.1{written}" if written.startswith(":") else written.rstrip("/")
        written = f"http://{host}" if urlsplit(f"//{host}").port else f"http://{host}:{OLLAMA_PORT}"
    local = re.sub(r"//(0\.0\.0\.0|\[::\])(?=[:/]|$)", "//127.0.0.1", written)
    return local.rstrip("/").removesuffix("/v1") + "/v1"


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


@cache
def _trusted_certificates() -> ssl.SSLContext:
    """Loading these is nearly all that a new client costs, so every client shares them."""
    import httpx2

    return httpx2.create_ssl_context()
