"""Races between hubs, which real processes would meet too seldom."""

import os
import random
from collections import Counter

import pytest

from bidhall.registry.cluster import follower
from tests.cluster.bench import Client, Site
from tests.wire import hello, send

SEEDS = int(os.environ.get("BIDHALL_SEEDS", "8"))
REQUEST = {"protocol": "fipa-request", "conversation_id": "c"}


@pytest.fixture
def site():
    site = Site()
    for _ in range(3):
        site.start()
    site.settle()
    return site


def seated(site, **hubs):
    clients = [Client(name).connect(site.nodes[n]) for name, n in hubs.items()]
    site.settle()
    return [client.take_all() for client in clients]


def codes(client):
    return [message["content"]["code"] for message in client.take_all().arrived if message["sender"] == "hub"]


def test_of_two_claims_to_a_name_at_one_moment_one_wins(site):
    rivals = [Client("ann").connect(node) for node in site.nodes[:2]]
    for node in site.nodes:
        node.write()
    for node in site.nodes:
        while node.read():
            pass
    site.settle()
    assert [(rival.take_all().is_seated, rival.errors) for rival in rivals] == [
        (True, []),
        (False, ["name_taken"]),
    ]


def test_of_two_conversations_opened_under_one_id_the_second_is_refused(site):
    ann, cat, bob = seated(site, ann=0, cat=1, bob=2)
    for opener in (ann, cat):
        opener.send("request", "bob", id="1", **REQUEST)
    site.settle()
    assert [message["sender"] for message in bob.take_all().arrived] == ["ann"]
    assert (codes(ann), codes(cat)) == ([], ["violation"])


def test_a_message_whose_receiver_leaves_while_it_is_judged_comes_back(site):
    ann, bob = seated(site, ann=0, bob=1)
    ann.send("inform", "bob", id="1")
    bob.put({"type": "bye"})
    site.nodes[0].write()
    site.nodes[1].write()
    site.settle()
    assert (codes(ann), bob.take_all().arrived) == (["agent_gone"], [])


def test_only_the_home_passes_a_deadline_and_then_its_heir(site):
    ann, bob = seated(site, ann=0, bob=1)
    for n in (10, 20):
        due = f"1970-01-01T00:00:{n}Z"
        ann.send("request", "bob", id=str(n), reply_by=due, **REQUEST | {"conversation_id": str(n)})
    site.settle()
    site.wait(11)
    site.settle()
    assert codes(bob) == ["deadline"]

    site.kill(site.nodes[0])
    site.wait(10)
    site.settle()
    assert codes(bob) == ["deadline"]
    for node in site.nodes:
        site.notice_deaths(node)
    site.settle()
    site.wait(0)
    site.settle()
    assert codes(bob) == ["deadline", "deadline"]


def test_frames_in_one_batch_with_the_hello_are_taken_after_the_welcome(site):
    [bob] = seated(site, bob=1)
    ann = Client("ann")
    ann.put = lambda frame: None
    ann.connect(site.nodes[0])
    Client.put(ann, [hello("ann", features=["ack"]), send("inform", "bob", "early", id="1")])
    site.settle()
    assert [frame["type"] for frame in ann.inbox] == ["welcome", "ack"]
    assert bob.take_all().arrived[0]["content"] == "early"


def test_a_record_that_is_stored_twice_counts_once(site):
    ann, bob = seated(site, ann=0, bob=1)
    ann.put(send("inform", "bob"))
    site.nodes[0].write()
    site.log.append(site.log[-1])
    site.settle()
    assert len(bob.take_all().arrived) == 1


@pytest.mark.parametrize("seed", [36, 79, *range(SEEDS)])
def test_in_any_order_of_steps_and_deaths_nothing_acknowledged_is_lost(site, seed, monkeypatch):
    """Ann asks Bob, and tells Bob and a mayfly numbers. Hubs die and start, and sockets break."""
    monkeypatch.setattr(follower, "RECENT_EVENTS", 150)  # So that a hub that starts does not read it all.
    chance, sent = random.Random(seed), 0
    ann, bob = seated(site, ann=0, bob=1)
    mayflies = [Client("mayfly", lease=1)]

    def step(client):
        ready = [node for node in site.nodes if node.is_ready]
        if client.node is None and ready:
            client.connect(chance.choice(ready))
        elif client.inbox and (message := client.take()) and message["performative"] == "request":
            client.send("inform", "ann", id=message["id"], conversation_id=message["conversation_id"])

    def speak():
        nonlocal sent
        sent += 1
        if sent % 3 == 0:
            ann.send("request", "bob", sent, id=str(sent), **REQUEST | {"conversation_id": f"c{sent}"})
        else:
            to = "bob" if sent % 3 == 1 else "mayfly"
            ann.send("inform", to, sent, id=str(sent), conversation_id=to)

    def replace_mayfly():
        if (mayfly := mayflies[-1]).is_seated:
            mayfly.put({"type": "bye"}) if chance.random() < 0.5 else None
            mayfly.drop()
            mayflies.append(Client("mayfly", lease=1))

    def replace_hub():
        site.kill(chance.choice(site.nodes))
        site.start()

    moves = {
        lambda: chance.choice(site.nodes).read(): 150,
        lambda: chance.choice(site.nodes).write(): 25,
        lambda: step(chance.choice([ann, bob, mayflies[-1]])): 60,
        speak: 10,
        lambda: chance.choice(site.nodes).tidy(): 4,
        lambda: site.notice_deaths(chance.choice(site.nodes)): 1,
        lambda: (client := chance.choice([ann, bob])).node and client.drop(): 0.7,
        replace_mayfly: 1,
        replace_hub: 0.4,
    }
    for move in chance.choices(list(moves), list(moves.values()), k=4000):
        move()
    for _ in range(12):
        for node in site.nodes:
            site.notice_deaths(node)
        site.settle()
        for client in (ann, bob, mayflies[-1]):
            step(client)
            while client.inbox:
                step(client)
        site.wait(1)

    def numbers(messages):
        return [message["content"] for message in messages]

    assert len(ann.acknowledged) == sent and not (ann.errors or bob.errors)
    assert numbers(m for m in bob.arrived if m["conversation_id"] == "bob") == list(range(1, sent + 1, 3))
    results = Counter((m["conversation_id"], m["state"]) for m in ann.arrived if m["sender"] == "bob")
    assert results == Counter((f"c{n}", "done") for n in range(3, sent + 1, 3))
    read = [number for mayfly in mayflies for number in numbers(mayfly.arrived)]
    returned = {int(m["in_reply_to"]) for m in ann.arrived if m["sender"] == "hub"}
    assert read == sorted(set(read)) and {*read, *returned} == set(range(2, sent + 1, 3))
    for node in site.nodes:
        assert not node.hub.monitor.open and node.hub.docket.oldest is None
        assert node.hub.directory.entries == site.nodes[0].hub.directory.entries
        assert all(event == site.nodes[0].events.get(seq, event) for seq, event in node.events.items())
