"""A standing hub: one that outlives any run, and carries on after a restart."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bidhall.bridges.extras import needs_extra
from bidhall.federation.home import journals
from bidhall.federation.hub_tokens import Tokens, adopt, new_tokens, own_tokens, tokens_file
from bidhall.protocols.definitions import with_own
from bidhall.protocols.interaction import Interaction
from bidhall.registry.access import Access, is_loopback
from bidhall.registry.allowance import StudentLimits
from bidhall.registry.cluster.journal import JournalCopy
from bidhall.registry.roster import Roster
from bidhall.registry.server import HubServer, available_port
from bidhall.registry.tally import TalliedJournal
from bidhall.registry.tls import Certificate

if TYPE_CHECKING:
    from bidhall.registry.cluster.joining import Cluster


def join_cluster(urls: str, protocols: Iterable[Interaction], roster: Roster | None) -> "Cluster":
    """Take on the tokens and the roster of the hubs on a NATS server, or give it ours if it has none."""
    with needs_extra("nats", "--nats"):
        from bidhall.registry.cluster.joining import join

    cluster = join(
        urls, own_tokens() if tokens_file().exists() else new_tokens(), with_own(protocols), roster
    )
    adopt(Tokens(*cluster.tokens))
    return cluster


def open_hub(
    host: str,
    port: int,
    protocols: Iterable[Interaction] = (),
    *,
    roster: Roster | None = None,
    most: StudentLimits | None = None,
    tls: Certificate | None = None,
    cluster: "Cluster | None" = None,
) -> HubServer:
    """A lone hub has a journal for its port, so holding the port means that no other is writing to it."""
    tables = with_own(protocols)
    port = available_port(host, port)
    name = f"nats-{cluster.name}" if cluster else f"port-{port}"
    journal = (JournalCopy if cluster else TalliedJournal)(journals() / f"{name}.db")
    operator_token, join_token = own_tokens()
    access = Access(operator_token, None if roster or is_loopback(host) else join_token, roster)
    return HubServer(
        journal,
        access,
        run=f"hub-{name}",
        host=host,
        port=port,
        restore=not cluster,
        tables=tables,
        most=most,
        tls=tls,
        cluster=cluster,
    )
