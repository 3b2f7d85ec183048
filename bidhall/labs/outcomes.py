"""What is kept of one cell. It is scored only when a report is made, so it can be scored again."""

from typing import Any, Literal

from pydantic import BaseModel

from bidhall.protocols.budget import Usage


class Saved(BaseModel):
    version: Literal[1, 2] = 2
    bidhall: str
    condition: str
    task: str
    repeat: int
    seed: int
    status: str
    stop_reason: str
    detail: str = ""
    result: Any = None
    usage: Usage = Usage()
    seconds: float = 0
    prompts: dict[str, list[str]] = {}
    """The instructions that each agent's brain was given."""
    files: dict[str, str] = {}
    """The digest of each of the user's files that it read. Version 1 recorded none."""
