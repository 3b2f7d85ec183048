"""Several hubs as one, joined by NATS JetStream. docs/several-hubs.md explains the design.

Every hub writes to one stream, the log, and reads all of it in the order that NATS gave it. So the hubs never
have to agree on anything: each has seen the same things happen, and any can take over from another.
"""

__all__: list[str] = []
