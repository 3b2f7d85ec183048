"""The providers' APIs, one to a file, and the translations between two of them. Nothing here does I/O."""

__all__: list[str] = []
