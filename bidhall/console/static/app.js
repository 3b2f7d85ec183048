// The frame round the views: which events are shown, up to which moment, and keeping up with the hub.
"use strict";

const POLL_MS = 300;
const MOST_EVENTS = 300_000;

class App {
  source = ""; // A run's id, or nothing for all that happens on this hub.
  events = [];
  model = new Model();
  isLive = true;
  runs = [];

  views = [
    federationView(),
    sequenceView(),
    tendersView(),
    treeView(),
    boardView(),
    operateView(),
    compareView(),
  ].filter((view) => !(saved && (view.needsHub || view.suits?.(saved.events) === false)));
  chooser = h("select", { "aria-label": "Run", onchange: () => this.open(this.chooser.value) });
  slider = h("input", {
    type: "range",
    min: 0,
    "aria-label": "Moment",
    oninput: () => this.pauseAt(Number(this.slider.value)),
  });
  playButton = h("button.play", { onclick: () => this.togglePlay() }, "Play");
  moment = h("span.moment.muted");
  status = h("span", { role: "status" });
  stage = h("main", { role: "tabpanel" });

  start() {
    const root = document.documentElement;
    const button = (label, sign, onclick) => h("button.quiet", { "aria-label": label, title: label, onclick }, sign);
    const zoom = (by) => {
      this.zoom = Math.min(2, Math.max(0.7, (this.zoom ?? 1) + by));
      root.style.setProperty("--zoom", this.zoom);
      this.draw();
    };
    const flip = () => (root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark");
    for (const view of this.views) {
      view.badge = h("span");
      view.tab = h("button", { role: "tab", onclick: () => this.show(view) }, view.name, view.badge);
    }
    const onkeydown = ({ key }) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
      if (step) this.show(this.views.at((this.views.indexOf(this.view) + step) % this.views.length)).tab.focus();
    };
    const tabs = h(
      "nav",
      { role: "tablist", onkeydown },
      this.views.map((view) => view.tab),
    );
    const back = button("Previous message", "◀", () => this.step(-1));
    const forth = button("Next message", "▶", () => this.step(1));
    const end = h("button", { onclick: () => (this.view.follow?.(), this.pauseAt(this.events.length)) }, "Latest");
    this.transport = h("footer.row", this.chooser, back, this.playButton, forth, this.slider, this.moment, end);
    const looks = h(
      ".row",
      this.status,
      button("Smaller text", "A−", () => zoom(-0.1)),
      button("Larger text", "A+", () => zoom(0.1)),
      button("Light or dark", "◐", flip),
    );
    fill(document.body, h("header.top", h("h1", "bidhall"), tabs, looks), this.stage, this.transport);
    addEventListener("resize", () => this.draw());

    if (saved) {
      offerChoices(this.chooser, [[saved.run, `Run ${saved.run}`]]);
      Object.assign(this, { source: saved.run, events: saved.events, model: Model.of(saved.events) });
    }
    this.show(this.views.find((view) => view.name === "Sequence"));
    if (!saved) this.keepUp();
  }

  show(view) {
    this.view?.leave?.();
    this.view = view;
    for (const { tab } of this.views)
      Object.assign(tab, { ariaSelected: tab === view.tab, tabIndex: tab === view.tab ? 0 : -1 });
    this.transport.hidden = Boolean(view.needsHub);
    fill(this.stage, view.element).ariaLabel = view.name;
    this.draw();
    return view;
  }

  draw() {
    Object.assign(this.slider, { max: this.events.length, value: this.model.count });
    this.moment.textContent = `${figure(this.model.count)} of ${counted(this.events.length, "event")}`;
    const waiting = !this.state?.viewer && this.state?.approvals.length;
    for (const view of this.views) fill(view.badge, view.name === "Take part" && waiting > 0 && chip(waiting, "award"));
    this.view.update(this);
  }

  moveTo(count) {
    if (count < this.model.count) this.model = new Model();
    while (this.model.count < count) this.model.add(this.events[this.model.count]);
    this.isLive = count === this.events.length;
    // A run that is cancelled while it waits has nobody on the hub to say so.
    if (this.isLive) for (const { run, status } of this.runs) if (status === "cancelled") this.model.cancel(run);
    this.draw();
  }

  pauseAt(count) {
    this.playing = clearInterval(this.playing);
    this.playButton.textContent = "Play";
    this.moveTo(count);
  }

  // The count of events that ends with the next message, or the one before the last shown.
  #beside(way) {
    let count = this.model.count + way;
    while (count > 0 && count < this.events.length && this.events[count - 1].kind !== "message") count += way;
    return Math.max(0, Math.min(count, this.events.length));
  }

  step(way) {
    this.pauseAt(this.#beside(way));
  }

  togglePlay() {
    if (this.playing) return this.pauseAt(this.model.count);
    if (this.isLive) this.moveTo(0);
    this.playButton.textContent = "Pause";
    this.playing = setInterval(
      () => (this.#beside(1) < this.events.length ? this.moveTo(this.#beside(1)) : this.step(1)),
      600,
    );
  }

  runChoices() {
    return this.runs.map((run) => [
      run.run,
      `${run.started.slice(5, 16).replace("T", " ")} · ${run.skill ? `${text(run.skill)}: ${brief(run.input ?? "", 40)}` : "other messages"} · ${run.status}`,
    ]);
  }

  // The student whose part of things this is, if any.
  get viewer() {
    return this.state?.viewer ?? saved?.viewer;
  }

  open(source) {
    Object.assign(this, { source, events: [], model: new Model(), seq: null });
    this.pauseAt(0);
    this.wake?.();
  }

  async keepUp() {
    for (;;) {
      try {
        await this.poll();
        if (this.isUp !== (this.isUp = true)) {
          fill(this.status, this.state.viewer && [chip(this.state.viewer, "call"), " "], chip("live", "good"));
          this.draw();
        }
      } catch (error) {
        if (error instanceof Refused) return fill(document.body, tokenPage());
        this.isUp = false;
        this.seq = null;
        fill(this.status, chip(error instanceof TypeError ? "no hub; trying again" : error.message, "bad"));
        if (this.view.needsHub) this.draw();
      }
      if (this.seq !== null || !this.isUp) await new Promise((wake) => setTimeout((this.wake = wake), POLL_MS));
    }
  }

  async poll() {
    const { events, source } = this;
    const state = await hub.call("state");
    const [known, isChanged] = [events.length, JSON.stringify(state) !== JSON.stringify(this.state)];
    const isBehind = state.seq !== this.seq;
    const isFirst = !this.state;
    this.state = state;
    if (isFirst && state.viewer) this.show(this.views.find((view) => view.name === "Board"));
    if (isBehind) await hub.catchUp(source, events, () => events === this.events);
    if (events !== this.events) return; // Another run was chosen meanwhile.
    this.seq = state.seq;
    if (!source && events.length > MOST_EVENTS) return this.open("");
    if (isBehind && !known) this.moveTo(events.length);
    const isMilestone = events.slice(known).some((event) => event.kind.startsWith("run_"));
    if (isMilestone || !(Date.now() - this.listed < 5000)) {
      [this.runs, this.listed] = [await hub.call("runs"), Date.now()];
      offerChoices(this.chooser, [["", "Everything on this hub, live"], ...this.runChoices()]);
    } else if (!isChanged && !isBehind) return;
    if (events === this.events) this.moveTo(this.isLive ? events.length : this.model.count);
  }
}

if (!saved) hub.findToken();
addEventListener("hashchange", () => location.reload());
const app = new App();
app.start();
