"""From a brain's spec, such as `anthropic:claude-haiku-4-5`, to the brain."""

from pathlib import Path

from bidhall.agents.brains.brain import Brain
from bidhall.agents.brains.function import Decide, FunctionBrain
from bidhall.agents.brains.models.spec import PROVIDERS
from bidhall.agents.brains.recording import RecordingBrain, recording_file
from bidhall.agents.brains.replay import PREFIX, ReplayBrain
from bidhall.protocols.errors import InputError


def load_brain(spec: str | Brain, *, rules: Decide | None = None) -> Brain:
    """The brain that `spec` names. With the spec `rules`, your own `rules` replace the general ones.

    If BIDHALL_RECORD names a file, the brain's calls are recorded there.
    """
    brain = _named(spec, rules) if isinstance(spec, str) else spec
    if (file := recording_file()) is None or isinstance(brain, RecordingBrain):
        return brain
    if isinstance(brain, ReplayBrain) and brain.path.resolve() == file.resolve():
        raise InputError(f"{file} cannot be replayed while it is being recorded; unset BIDHALL_RECORD")
    return RecordingBrain(brain, file)


def is_rules(brain: Brain) -> bool:
    """Rules cannot answer a request in prose, such as for a bid or a reflection. Nor can their replay."""
    return brain.name.removeprefix(PREFIX) == "rules"


def is_hosted(brain: Brain) -> bool:
    """Whether it asks a model server, on this machine or another."""
    return brain.name.partition(":")[0] in PROVIDERS


def _named(spec: str, rules: Decide | None) -> Brain:
    provider, _, model = spec.partition(":")
    if spec == "rules":
        from bidhall.agents.brains.rules import general_rules

        return FunctionBrain(rules or general_rules, name="rules")
    if provider == "replay" and model:
        return ReplayBrain(Path(model).expanduser())
    from bidhall.agents.brains.models.model_brain import ModelBrain

    return ModelBrain(spec)
