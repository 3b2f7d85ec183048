"""The brain that asks a language model. Read `model_brain.py` first.

Whatever is particular to a provider or to small models lives here, below `Prompt`, where a recording does
not see it. `providers.py` and `messages.py` import pydantic-ai, which takes seconds, so they are loaded late.
"""

__all__: list[str] = []
