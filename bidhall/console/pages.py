"""The console's files: served one by one, or joined with a run into one page that needs no hub."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from fastapi import HTTPException, Response

from bidhall.protocols.codecs.texts import from_event, write_message
from bidhall.protocols.events import Event

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
"""With trusted types required and none made, the browser itself refuses to take any text as markup."""


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def index() -> Response:
    policy = f"{_POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"
    return Response(_read("index.html"), media_type="text/html", headers={"Content-Security-Policy": policy})


def static(name: str) -> Response:
    if name not in {path.name for path in _STATIC.iterdir() if path.suffix in _TYPES}:
        raise HTTPException(404)
    return Response(_read(name), media_type=_TYPES[Path(name).suffix], headers={"Cache-Control": "no-cache"})


def standalone(run: str, events: Sequence[Event], viewer: str | None = None) -> str:
    """`viewer` is the student whose part of the run these events are."""
    page, style = _read("index.html"), _read("console.css")
    script = "\n".join(_read(name) for name in re.findall(r'<script src="static/(.+?)"', page))
    fipa = {event.seq: write_message(from_event(event.data)) for event in events if event.kind == "message"}
    dumped = [event.model_dump(mode="json") for event in events]
    saved = {"run": run, "events": dumped, "fipa": fipa, "viewer": viewer}
    data = json.dumps(saved, separators=(",", ":")).replace(
        "<", "\\u003c"
    )  # Or an agent could close the element.
    policy = f"{_POLICY}; script-src '{_hash(script)}'; style-src '{_hash(style)}'"
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{style}</style>'
    page = re.sub(r"<script .*\n", "", page).replace(
        '<link rel="stylesheet" href="static/console.css">', head
    )
    return page.replace(
        "</body>",
        f'<script type="application/json" id="saved">{data}</script>\n<script>{script}</script>\n</body>',
    )


def _hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
