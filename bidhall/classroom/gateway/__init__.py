"""The model gateway: the instructor's models, offered to each student within a quota. Start with `call.py`."""

__all__: list[str] = []
