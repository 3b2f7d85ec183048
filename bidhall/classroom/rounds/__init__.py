"""A round: a task file put out to tender among a class's agents. The rules are in `market.py`."""

__all__: list[str] = []
