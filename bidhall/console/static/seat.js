// A seat in the federation: the page joins as an agent, over the same websocket as any other.
"use strict";

const SUGGESTED = new Map(
  Object.entries({
    propose: '{"price": 1}',
    inform: '{"result": ""}',
    "inform-ref": '{"report": ""}',
    refuse: '{"code": "declined", "reason": ""}',
    failure: '{"code": "task_failed", "reason": ""}',
    cfp: '{"skill": "", "input": ""}',
    request: '{"skill": "", "input": ""}',
  }),
);
const MOST_BYTES = 1_000_000;
const FREE_ACTS = ["inform", "request", "query-ref", "propose", "agree", "refuse", "failure", "not-understood"];

// One conversation with one peer. Its controls are made once, so that nothing typed is lost when mail comes.
class Thread {
  said = h("ol.steps", { "aria-live": "polite" });
  acts = h(".row", { role: "group", "aria-label": "Legal acts" });
  status = h("span");
  content = h("textarea", { rows: 2, spellcheck: false });
  button = h("button.primary");
  state = "start";

  constructor(seat, id, peer, protocol, role) {
    Object.assign(this, { seat, id, peer, protocol, role });
    const onsubmit = (event) => (event.preventDefault(), this.send());
    this.form = h("form.row", { onsubmit, hidden: true }, field("Content, as JSON or text", this.content), this.button);
    this.element = h(
      "article.card.thread",
      h("header.row", h("h3", `With ${peer}`), h("span.muted.small", text(protocol ?? "no protocol")), this.status),
      this.said,
      this.acts,
      this.form,
    );
    this.offerActs();
  }

  get legal() {
    return this.protocol
      ? (this.seat.tables[this.protocol]?.[this.state]?.[this.role] ?? {})
      : Object.fromEntries(FREE_ACTS.map((act) => [act]));
  }

  offerActs() {
    const acts = Object.keys(this.legal).sort((a, b) => (toneOf(a) === "bad") - (toneOf(b) === "bad"));
    fill(this.status, this.protocol && chip(this.state, acts.length ? "call" : "plain"));
    redraw(
      this.acts,
      acts.length
        ? acts.map((act) => h("button", { onclick: () => this.choose(act), "data-focus": act }, act))
        : h("span.muted", "It is over."),
    );
    this.form.hidden ||= !acts.includes(this.act);
  }

  choose(act) {
    this.act = act;
    const skill = this.seat.agents.find(({ card }) => card.name === this.peer)?.card.skills[0]?.id ?? "";
    this.content.value = (SUGGESTED.get(act) ?? "").replace('"skill": ""', () => `"skill": ${JSON.stringify(skill)}`);
    this.button.textContent = `Send ${act}`;
    this.form.hidden = false;
    this.content.focus();
  }

  send() {
    let content = this.content.value.trim() || null;
    try {
      content = JSON.parse(content);
    } catch {
      if (/^[[{]/.test(content))
        return this.seat.complain("That looks like JSON, but is not. Mend it, or send plain text.");
    }
    if (this.act === "propose" && typeof content === "number") content = { price: content };
    if (this.act === "propose" && this.protocol?.endsWith("contract-net") && typeof content?.price !== "number")
      return this.seat.complain('A bid needs a price. Give a number, or JSON such as {"price": 1}.');
    if (new Blob([JSON.stringify(content)]).size > MOST_BYTES)
      return this.seat.complain("That is over a megabyte, which is too long to send.");
    const message = {
      performative: this.act,
      receivers: [this.peer],
      protocol: this.protocol,
      conversation_id: this.id,
      content,
    };
    this.seat.send({ ...message, in_reply_to: this.quoting });
    this.state = this.legal[this.act] ?? this.state;
    this.form.hidden = true;
    this.note({ ...message, sender: "you" });
    (this.acts.querySelector("button") ?? this.seat.peer).focus();
  }

  hear(message) {
    if (message.sender !== "hub") this.quoting = message.reply_with ?? message.id;
    this.state = message.state ?? (message.sender === "hub" ? message.content.state : null) ?? this.state;
    this.note(message);
  }

  note(message) {
    const by = message.reply_by && h("span.muted", ` (by ${new Date(message.reply_by).toLocaleTimeString()})`);
    this.said.append(
      h(
        "li",
        chip(message.performative, toneOf(message.performative)),
        h("span", h("b", `${message.sender}: `), gistOf(message), by),
      ),
    );
    this.offerActs();
  }
}

class Seat {
  name = h("input", { value: "me", required: true, maxLength: 128 });
  skills = h("input", { placeholder: "such as: sales" });
  peer = h("select");
  protocol = h("select");
  notice = h("p.reason", { role: "alert", hidden: true });
  list = h(".threads");
  threads = new Map();

  constructor() {
    const submit = (action) => (event) => (event.preventDefault(), action());
    this.door = h(
      "form.row",
      { onsubmit: submit(() => this.join().catch(() => this.complain("The hub cannot be reached."))) },
      field("Your name", this.name),
      field("Skills to bid for", this.skills),
      h("button.primary", "Join"),
    );
    const leave = h("button", { type: "button", onclick: () => this.socket.close() }, "Leave");
    this.desk = h(
      "form.row",
      { hidden: true, onsubmit: submit(() => this.open()) },
      field("Speak to", this.peer),
      field("Protocol", this.protocol),
      h("button", "Open a conversation"),
      leave,
    );
    this.element = h("div", this.door, this.desk, this.notice, this.list);
  }

  complain(words) {
    fill(this.notice, words).hidden = !words;
  }

  async join() {
    this.tables = await hub.call("tables");
    offerChoices(this.protocol, [["", "None"], ...Object.keys(this.tables).map((name) => [name, name])]);
    const skills = this.skills.value
      .split(",")
      .map((id) => id.trim())
      .filter(Boolean)
      .map((id) => ({ id, bidSeconds: 120 }));
    const card = {
      name: (this.me = this.name.value.trim()),
      description: "A person at the console.",
      skills,
      protocols: Object.keys(this.tables),
    };
    this.socket?.close();
    const socket = (this.socket = new WebSocket(
      new URL("ws", location.href).href.replace(/^http/, "ws"),
      "bidhall.v1",
    ));
    socket.onopen = () => socket.send(JSON.stringify({ type: "hello", token: hub.token, cards: [card] }));
    socket.onmessage = ({ data }) => this.take(JSON.parse(data));
    socket.onclose = () => {
      if (socket !== this.socket) return;
      if (!this.desk.hidden) this.complain("You have left the hub, and your conversations are over.");
      this.seated(false);
    };
  }

  seated(isSeated) {
    this.door.hidden = isSeated;
    this.desk.hidden = !isSeated;
    this.threads.clear();
    fill(this.list, isSeated && empty(`You are on the hub as ${this.me}. Calls for your skills will appear here.`));
  }

  take(frame) {
    if (frame.type === "error") this.complain(frame.reason);
    if (frame.type === "welcome") {
      this.prefix = frame.prefix;
      if (frame.namespace && !this.me.includes("/")) this.me = `${frame.namespace}/${this.me}`;
      this.complain("");
      this.seated(true);
      this.peer.focus();
    }
    if (frame.type !== "deliver") return;
    const { conversation_id: id, sender, protocol } = frame.message;
    const thread = this.threads.get(id) ?? (sender === "hub" ? null : this.add(id, sender, protocol, "participant"));
    thread?.hear(frame.message);
  }

  add(id, peer, protocol, role) {
    if (!this.threads.size) fill(this.list);
    const thread = new Thread(this, id, peer, protocol, role);
    this.threads.set(id, thread);
    this.list.prepend(thread.element);
    const [[oldest, { element }]] = this.threads;
    if (this.threads.size > 100 && this.threads.delete(oldest)) element.remove();
    return thread;
  }

  open() {
    this.opened = (this.opened ?? 0) + 1;
    if (this.peer.value)
      this.add(
        `${this.prefix}.${this.opened}`,
        this.peer.value,
        this.protocol.value || null,
        "initiator",
      ).acts.firstChild.focus();
  }

  send(message) {
    this.complain("");
    this.socket.send(JSON.stringify({ type: "send", message }));
  }

  update(agents) {
    this.agents = agents;
    offerChoices(
      this.peer,
      agents.filter(({ card }) => card.name !== this.me).map(({ card }) => [card.name, card.name]),
    );
  }
}
