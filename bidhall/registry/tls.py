"""The certificate with which a hub serves HTTPS."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from bidhall.protocols.errors import InputError


@dataclass(frozen=True)
class Certificate:
    """It is tried as it is made, since the server would fail later, in its thread, and explain nothing."""

    chain: Path
    key: Path

    def __post_init__(self) -> None:
        for flag, path, mark in (("cert", self.chain, "CERTIFICATE"), ("key", self.key, "PRIVATE KEY")):
            try:
                is_pem = path.is_file() and f"{mark}-----".encode() in path.read_bytes()
            except OSError as error:
                raise InputError(f"--tls-{flag}: {path} cannot be read: {error.strerror}") from None
            if not is_pem:
                problem = f"holds no {mark.lower()}" if path.is_file() else "is not a file"
                raise InputError(f"{path} {problem}; give --tls-{flag} a PEM file with a {mark} in it")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.chain, self.key, self._no_password)
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise InputError(f"{self.key} is not the key of {self.chain}; check --tls-key") from None
            raise InputError(f"cannot use {self.chain} with {self.key} ({error}); make them anew") from None

    def _no_password(self) -> NoReturn:
        raise InputError(f"{self.key} has a passphrase; take it off with `openssl pkey -in KEY -out NEW`")
