"""A student's runs. They are in the journal of the class's hub, which shows each student their own part."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from urllib.parse import urlencode

from bidhall.protocols.events import Event
from bidhall.registry.roster import TOKEN_PREFIX


@dataclass
class StudentRuns:
    hub: str

    @classmethod
    def from_environment(cls) -> Self | None:
        """None unless the variables are those of a student."""
        hub, token = os.environ.get("BIDHALL_HUB"), os.environ.get("BIDHALL_TOKEN", "").strip()
        return cls(hub) if hub and token.startswith(TOKEN_PREFIX) else None

    def student(self) -> str:
        return str(self._get("/console/state")["viewer"])

    def listings(self) -> list[dict[str, Any]]:
        """The student's own runs and the class's rounds, the latest last. Times are in this machine's zone."""
        return [
            {name: value for name, value in run.items() if name != "asker"}
            | {"started": datetime.fromisoformat(run["started"]).astimezone().isoformat()}
            for run in reversed(self._get("/console/runs"))
        ]

    def events(self, run: str) -> Iterator[Event]:
        after = 0
        while page := self._get(f"/events?{urlencode({'run': run, 'after': after})}"):
            yield from map(Event.model_validate, page)
            after = page[-1]["seq"]

    def _get(self, route: str) -> Any:
        from bidhall.federation.remote import call_hub  # Those who are not students need not wait for it.

        return call_hub(self.hub, "GET", route)
