"""Reading users' TOML files, with errors that name the key at fault."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from bidhall.agents.tools.documents import read_text
from bidhall.protocols.errors import InputError

T = TypeVar("T", bound="Table")

KEY_PARTS = 32
"""Parts of one dotted key. The parser's memory grows with the square of their number."""
_TOKEN = re.compile(
    r"""(?P<part>\"\"\"(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|'''.*?(?:'{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|[\w \t-]+)"""
    r"|(?P<dot>\.)|#[^\n]*|.",
    re.DOTALL,
)


class Table(BaseModel):
    """A TOML table. A key that it does not know is most likely a misspelling, so it is an error."""

    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                near = get_close_matches(key.lower(), cls.model_fields, n=1)
                cure = (
                    f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(cls.model_fields)}"
                )
                raise KeyProblem(key, f"unknown key; {cure}")
        return table


class KeyProblem(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def read_toml(path: Path, model: type[T], shapes: Mapping[str, str]) -> T:
    """`shapes` says, for a top-level key, how to write it if it is wrong as a whole."""
    try:
        return model.model_validate(parse_toml(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        hint = (
            "; in a Windows path use / or single quotes" if "\\" in str(error) or "hex" in str(error) else ""
        )
        raise InputError(f"{path.name} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{path.name} nests too deep") from None
    except ValidationError as error:
        raise InputError(
            f"{path.name}: {'; '.join(_by_key(problem, shapes) for problem in error.errors()[:3])}"
        ) from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises TOMLDecodeError, or RecursionError if brackets or a dotted key nest too deep."""
    dots = 0
    for token in _TOKEN.finditer(text):
        dots = dots + (token.lastgroup == "dot") if token.lastgroup else 0
        if dots >= KEY_PARTS:
            raise RecursionError
    return tomllib.loads(text)


def _by_key(problem: ErrorDetails, shapes: Mapping[str, str]) -> str:
    key: list[str] = []
    for part in problem["loc"]:
        if isinstance(part, int) and key:
            key[-1] += f"[{part + 1}]"
        elif part != "[key]":
            key.append(str(part))
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, KeyProblem):
        key.append(cause.key)
    elif len(key) == 1 and key[0] in shapes:
        return f"{key[0]}: {shapes[key[0]]}"
    if problem["type"] == "missing":
        return f"{'.'.join(key)}: this key is needed; add it"
    if key == ["version"]:
        return "version: this bidhall reads version 1; upgrade it to read a later one"
    return f"{'.'.join(key)}: {cause or problem['msg'].replace('Input should', 'it should')}"
