"""The commands around a standing hub: hub, run and agents."""

import signal
import sys
from argparse import Namespace
from contextlib import suppress

from bidhall.cli.gateway import offer_models
from bidhall.cli.roster import certificate, enrol_class, student_limits
from bidhall.cli.terminal import note, say, say_json, table


def hub(arguments: Namespace) -> bool:
    from bidhall.console.routes import Console
    from bidhall.federation.housekeeping import kept_within
    from bidhall.federation.hub_tokens import tokens_file
    from bidhall.federation.standing import join_cluster, open_hub
    from bidhall.federation.table_files import read_protocol
    from bidhall.frontends.a2a.gate import serve_a2a
    from bidhall.registry.access import is_loopback
    from bidhall.registry.roster import Roster

    protocols, most = [read_protocol(path) for path in arguments.protocol], student_limits(arguments)
    tls = certificate(arguments)
    roster = Roster() if arguments.roster else None
    cluster = None if arguments.nats is None else join_cluster(arguments.nats, protocols, roster)
    if roster:
        enrol_class(roster, arguments.roster)
    server = open_hub(
        arguments.host, arguments.port, protocols, roster=roster, most=most, tls=tls, cluster=cluster
    )
    console = Console(server)
    serve_a2a(server)
    about_models = offer_models(server, arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    housekeeping = kept_within(server.board.journal.path, arguments.keep_days, arguments.keep_mb)
    server.start()
    with suppress(KeyboardInterrupt), housekeeping:
        say(server.url)
        sys.stdout.flush()
        note(f"The hub is up. Join it with: bidhall run FILE.py --hub {server.url}")
        # Standard error may be a log that others can read, so the token goes only to a terminal.
        keyless = f"{server.url}/, with the operator_token in {tokens_file()}"
        note(f"Its console is at {console.url if sys.stderr.isatty() else keyless}")
        if roster:
            note(
                "Each student joins with BIDHALL_TOKEN set to their own token, and you with the operator_token"
            )
        elif not is_loopback(arguments.host):
            note(
                f"Others can reach it, so joining needs BIDHALL_TOKEN set to the join_token in {tokens_file()}"
            )
        if cluster:
            note("It is joined to other hubs by NATS. Give agents every address, as --hub URL,URL")
        for line in about_models:
            note(line)
        server.wait()
    server.stop()
    return True


def agents(arguments: Namespace) -> bool:
    from bidhall.federation.remote import fetch_cards

    cards = fetch_cards(arguments.hub, skill=arguments.skill, tag=arguments.tag)
    if arguments.json:
        say_json([card.model_dump(mode="json") for card in cards])
    elif cards:
        rows = [[card.name, ", ".join(skill.id for skill in card.skills), card.description] for card in cards]
        say(table(["agent", "skills", "description"], rows))
    else:
        note("No agent matches. Join one with: bidhall run FILE.py")
    return True
