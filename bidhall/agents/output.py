"""A typed final answer: how a brain is asked for one, and how it is checked."""

import re
from typing import Any

from pydantic import ValidationError

from bidhall.agents.brains.brain import Turn, UserTurn
from bidhall.agents.type_adapters import adapter_for
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.text import as_text, explain

CORRECTIONS = 2
"""How often a brain is told that its answer does not fit, before the run stops."""

_FENCED = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Output:
    """The type of one run's answer. `value` is set once an answer fits it."""

    def __init__(self, hint: Any) -> None:
        self._adapter = adapter_for(hint)
        self._mistakes = 0
        self.schema = self._adapter.json_schema()
        self.instruction = f"Your final answer must be JSON that fits this schema: {as_text(self.schema)}"
        self.value: Any = None

    def accepts(self, transcript: list[Turn]) -> bool:
        """Whether the last turn is an answer of this type. If it is not, a turn that says why is added."""
        try:
            self.value = self._read(transcript[-1].text)
        except ValidationError as error:
            problem = f"the answer does not fit its type: {explain(error)}"
        else:
            return True
        self._mistakes += 1
        if self._mistakes > CORRECTIONS:
            raise TaskFailed(problem, code="bad_output", status="stopped", partial=transcript[-1].text)
        transcript.append(UserTurn(text=f"Not accepted: {problem}. Answer again, with the JSON alone."))
        return False

    def _read(self, text: str) -> Any:
        blocks = _FENCED.findall(text)
        written = (blocks[0] if len(blocks) == 1 else text).strip()
        try:
            return self._adapter.validate_json(written)
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid" or written.startswith(("{", "[")):
                raise
        return self._adapter.validate_python(written)  # A date or a choice, written without quotes.
