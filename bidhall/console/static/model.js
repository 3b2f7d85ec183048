// What some events add up to. Every view is drawn from this, so a past moment is just fewer events.
"use strict";

const objectIn = (value) => (value && typeof value === "object" && !Array.isArray(value) ? value : {});
const MEASURES = ["steps", "tool_calls", "tokens", "microdollars", "unpriced_steps"];
// Each ask joins under a name of its own, but they are all the one user.
const laneOf = (name) => (/^user-[0-9a-f]{4}$/.test(name) ? "user" : name);
// On a class's hub no student can take such a name.
const isInstructor = (name) => text(name).startsWith("instructor/");

class Model {
  count = 0;
  messages = [];
  lanes = new Set();
  conversations = new Map();
  runs = new Map();
  tenders = new Map();
  tasks = new Map();
  #latest = new Map(); // The task that an agent is now doing under an id, and the one that a conversation is about.
  #sequels = new Map(); // The tender of a task, and of each request that resumes it.

  static of(events) {
    const model = new Model();
    for (const event of events) model.add(event);
    return model;
  }

  add(event) {
    this.count++;
    this.start ??= event.time;
    const data = objectIn(event.data);
    const task = this.#latest.get(`${event.run}\n${event.task}\n${event.agent}`);
    if (event.kind === "message") this.#message(event, data);
    else if (event.kind === "board") this.board = isInstructor(event.agent) ? data : this.board;
    else if (event.kind === "run_started") Object.assign(this.#run(event), { started: data, ended: null });
    else if (event.kind === "run_ended") this.#end(this.#run(event), event, data);
    else if (event.kind === "awarded") this.#explain(this.tenders.get(data.conversation_id), event, data);
    else if (event.kind === "task_started") this.#begin(event, data);
    else if (task) this.#step(task, event, data);
    else if (event.agent === "solo" && event.kind === "loop_started")
      this.#step(this.#begin(event, this.#run(event).started), event, data);
  }

  #explain(tender, event, data) {
    if (tender?.manager === event.agent) tender.awards.push(data);
  }

  cancel(id) {
    const run = this.runs.get(id);
    if (!run || run.ended?.status === "cancelled") return;
    run.ended = { status: "cancelled" };
    this.#stopWaiting(run);
  }

  #stopWaiting(run) {
    for (const { run: id, bids } of this.tenders.values())
      for (const bid of id === run.id ? bids.values() : [])
        if (bid.outcome === "waiting") Object.assign(bid, { outcome: "cancelled", why: "" });
    const stop = (task) => {
      if (task.ended?.status === "waiting") task.ended = { ...task.ended, status: "cancelled", code: "cancelled" };
      task.children.forEach(stop);
    };
    run.children.forEach(stop);
  }

  #run(event) {
    if (!this.runs.has(event.run)) this.runs.set(event.run, { id: event.run, start: event.time, children: [] });
    return this.runs.get(event.run);
  }

  #end(run, event, data) {
    Object.assign(run, { ended: data, end: event.time });
    if (data.status === "cancelled") this.#stopWaiting(run);
    const solo = run.children.find((task) => task.agent === "solo"); // A lone loop has no messages to tell of its end.
    if (solo) Object.assign(solo, { ended: { status: data.status }, returned: data.answer });
  }

  // A task that is resumed goes on in the place that it had.
  #begin(event, data) {
    const known = event.task && this.#latest.get(`${event.run}\n${event.task}\n${event.agent}`);
    const own = Object.fromEntries(MEASURES.map((name) => [name, 0]));
    const task = known || {
      key: event.seq,
      agent: event.agent,
      steps: [],
      children: [],
      own,
      read: 0,
      calls: new Set(),
    };
    Object.assign(task, { started: objectIn(data), ended: undefined, returned: undefined });
    task.input = this.conversations.get(task.started.conversation_id)?.data.content?.input ?? data?.input;
    if (!known) (this.tasks.get(`${event.run}\n${text(data?.parent)}`) ?? this.#run(event)).children.push(task);
    this.tasks.set(`${event.run}\n${event.task}`, task);
    this.#latest.set(`${event.run}\n${event.task}\n${event.agent}`, task);
    this.#latest.set(`${text(task.started.conversation_id)}\n${event.agent}`, task);
    return task;
  }

  #step(task, event, data) {
    if (event.kind === "task_ended") task.ended = data;
    else if (event.kind === "loop_ended") task.stopReason = data.stop_reason;
    else if (event.kind !== "loop_started") task.steps.push(event);
    if (event.kind === "thought") for (const name of MEASURES) task.own[name] += number(objectIn(data.usage)[name]);
    // A call that waited for the operator is announced again when it goes on.
    if (event.kind === "tool_called") task.own.tool_calls = task.calls.add(text([data.loop, data.call])).size;
    if (event.kind === "tool_returned") task.read += number(data.size);
  }

  #message(event, message) {
    const { sender, performative: act, conversation_id: id } = message;
    const content = objectIn(message.content);
    this.messages.push(event);
    for (const name of [sender, ...message.receivers]) this.lanes.add(laneOf(name));
    if (!this.conversations.has(id)) this.conversations.set(id, event);
    if (act === "cfp" && "skill" in content && !this.tenders.has(id)) {
      this.tenders.set(id, { id, run: event.run, manager: sender, call: content, bids: new Map(), awards: [] });
      this.#sequels.set(`${event.run}\n${text(content.task)}`, this.tenders.get(id));
    }
    if (act === "request" && content.resumed) this.#resume(event, message, content);
    const tender = this.tenders.get(id) ?? this.#sequels.get(id);
    if (tender && message.verdict !== "duplicate") this.#bid(tender, message, content);
    if (message.verdict !== "accepted") return;
    // A task may have no task_started if its agent is not one of ours, and then the messages tell its story.
    const endsATask =
      ["inform", "failure"].includes(act) && ["awarded", "asked", "agreed"].includes(message.state_before);
    const call = objectIn(this.conversations.get(id).data.content);
    if (endsATask && sender !== "hub" && "skill" in call) {
      const task =
        this.#latest.get(`${id}\n${sender}`) ??
        this.#begin({ ...event, task: text(call.task ?? id) }, { ...call, budget: {}, conversation_id: id });
      task.returned = "result" in content ? content.result : (content.partial ?? content.reason ?? message.content);
      task.ended ??= { status: act === "inform" ? "done" : "failed", code: content.code, usage: content.usage };
    } else if (sender === "hub" && message.state_before) {
      const task = this.#latest.get(`${id}\n${content.agent}`);
      if (task) task.ended ??= { status: "failed", code: content.code };
    }
  }

  #resume(event, message, content) {
    const tender = this.#sequels.get(`${event.run}\n${text(content.task)}`);
    this.#sequels.set(message.conversation_id, tender);
    for (const name of message.receivers) Object.assign(tender?.bids.get(name) ?? {}, { outcome: "won", why: "" });
  }

  #bid(tender, message, content) {
    const { sender, performative: act } = message;
    const update = (name, news) => tender.bids.has(name) && Object.assign(tender.bids.get(name), news);
    if (message.verdict !== "accepted") {
      if (act === "propose") update(sender, { offer: content, outcome: message.verdict, why: message.reason });
    } else if (sender === tender.manager) {
      for (const name of message.receivers) {
        if (act === "cfp") tender.bids.set(name, { outcome: "called" });
        if (act === "accept-proposal") update(name, { outcome: "won", isWinner: true });
        if (act === "reject-proposal" && content.code === "bad_bid")
          update(name, { outcome: "bad bid", why: content.reason });
        else if (act === "reject-proposal") update(name, { outcome: "not chosen" });
        if (act === "cancel") update(name, { outcome: "cancelled" });
      }
    } else if (sender === "hub") {
      if (message.state_before) update(content.agent, { outcome: message.state, why: content.reason });
    } else if (act === "propose") update(sender, { offer: content, outcome: "bid" });
    else if (act === "refuse") update(sender, { outcome: "refused", why: content.reason ?? content.code });
    else if (act === "failure")
      update(sender, { outcome: text(content.status ?? "failed"), why: content.reason ?? content.code });
  }
}

// What a task and all below it have spent. Its own report is used once it has ended.
function spentBy(task) {
  if (task.ended?.usage) return Object.fromEntries(MEASURES.map((name) => [name, number(task.ended.usage[name])]));
  const parts = [task.own ?? {}, ...task.children.map(spentBy)];
  return Object.fromEntries(MEASURES.map((name) => [name, parts.reduce((sum, part) => sum + (part[name] ?? 0), 0)]));
}

const costOf = (usage) => (usage.unpriced_steps ? "unknown" : `$${(usage.microdollars / 1e6).toFixed(4)}`);

// The lines of `trace --format jsonl`, or of a lab's log, as events.
function eventsIn(lines) {
  return lines
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const { seq, time, run, kind, agent, task, version, ...data } = JSON.parse(line);
      if (!kind || (kind === "message" && !Array.isArray(data.receivers))) throw new Error("a line is not an event");
      return { seq, time, run, kind, agent, task, data };
    });
}
