"""The cores of several hubs round a list that stands for the log, so that a test chooses every interleaving."""

import json
from collections import deque
from itertools import count

from bidhall.registry.cluster.follower import Follower
from bidhall.registry.cluster.records import STRIDE, Entry, Gone, Mark, Record
from tests.wire import hello, send


class Site:
    """The log and the key-value store, with the hubs on them."""

    def __init__(self):
        self.log, self.stored, self.mark, self.now = [], {}, Mark(), 0.0
        self.nodes, self.dead, self.numbers = [], [], count(1)

    def start(self):
        self.nodes.append(node := Node(self))
        return node

    def kill(self, node):
        self.nodes.remove(node)
        self.dead.append(node)
        for client in list(node.clients.values()):
            client.drop()

    def notice_deaths(self, node):
        for dead in self.dead:
            if dead.hub.name in node.hub.docket.hubs:
                node.hub.pen.write(Gone(type="gone", hub=dead.hub.name))

    def settle(self):
        while any([node.write() | node.read() for node in self.nodes]):  # noqa: C419 (each must have its turn)
            pass

    def wait(self, seconds):
        self.now += seconds
        for node in self.nodes:
            node.apply(node.hub.tick(self.now))


class Node:
    def __init__(self, site):
        self.site, self.clients, self.events = site, {}, {}
        self.hub = Follower(
            f"h{next(site.numbers)}", run="hub", new_secret=lambda: f"{next(site.numbers):08}"
        )
        self.hub.begin(site.mark, map(Entry.model_validate_json, site.stored.values()))
        self.cursor, self.is_ready = max(site.mark.start // STRIDE, 1), False
        self.hub.pen.then(lambda: setattr(self, "is_ready", True))

    def write(self):
        if has_record := bool(self.hub.pen):
            self.site.log.append(self.hub.pen.take())
            self.site.stored |= {id: entry.model_dump_json() for id, entry in self.hub.unstored.items()}
            self.hub.unstored.clear()
        return has_record

    def read(self):
        if has_record := self.cursor <= len(self.site.log):
            record = Record.model_validate_json(self.site.log[self.cursor - 1])
            self.apply(self.hub.follow(self.cursor, record, self.site.now))
            self.cursor += 1
        return has_record

    def tidy(self):
        if self.is_ready:
            self.site.mark = self.hub.mark
            while self.hub.departed and self.hub.departed[0][0] < self.site.mark.settled:
                self.site.stored.pop(self.hub.departed.popleft()[1], None)

    def apply(self, effects):
        self.hub.report()
        self.events |= {event.seq: event for event in effects.events}
        for connection, frame in effects.all_frames():
            if client := self.clients.get(connection):
                client.inbox.append(json.loads(frame))
        for connection in effects.closes:
            if client := self.clients.get(connection):
                client.inbox.append({"type": "closed"})


class Client:
    """It keeps the spec's rules for delivery, and never sends again what was acknowledged."""

    def __init__(self, name, lease=600):
        self.name, self.lease, self.node, self.inbox = name, lease, None, deque()
        self.session, self.received, self.is_seated = None, 0, False
        self.owed, self.acknowledged, self.arrived, self.errors = {}, [], [], []

    def connect(self, node):
        self.node, self.connection = node, next(node.site.numbers)
        node.clients[self.connection] = self
        fields = {
            "features": ["ack"],
            "lease": self.lease,
            "session": self.session,
            "received": self.received,
        }
        self.put(hello(self.name, **fields))
        return self

    def drop(self):
        node, self.node, self.is_seated = self.node, None, False
        self.inbox.clear()
        del node.clients[self.connection]
        if node in node.site.nodes:
            node.apply(node.hub.disconnect(self.connection, node.site.now))

    def put(self, frame):
        self.node.apply(self.node.hub.handle(self.connection, json.dumps(frame), self.node.site.now))

    def send(self, *arguments, id, **fields):
        self.owed[id] = send(*arguments, id=id, **fields)
        if self.is_seated:
            self.put(self.owed[id])

    def take(self):
        """Act on one frame, and give its message if it has one."""
        match self.inbox.popleft():
            case {"type": "welcome", "session": self.session}:
                self._seat()
            case {"type": "welcome", "session": session}:
                assert self.session is None or self.node.site.now >= self.lease, "it could not resume"
                self.session = session
                self._seat()
            case {"type": "ack", "ids": ids}:
                self.acknowledged += [self.owed.pop(id)["message"] for id in ids]
            case {"type": "deliver", "seq": seq, "message": message}:
                assert seq > self.received
                self.received = seq
                self.arrived.append(message)
                self.put({"type": "received", "seq": seq})
                return message
            case {"type": "error", "code": code}:
                self.errors.append(code)
            case {"type": "closed"}:
                self.drop()

    def take_all(self):
        while self.inbox:
            self.take()
        return self

    def _seat(self):
        self.is_seated = True
        self.put(list(self.owed.values()))
