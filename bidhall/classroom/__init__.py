"""Hosting a class: the model gateway, and scored rounds. The roster is part of the hub, in `registry`."""

__all__: list[str] = []
