// Talking to the hub, with the operator's token or a student's.
"use strict";

const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null"); // Set in an exported file.

const SHORTEST_FULL_PAGE = 1000; // A student's. The operator's are longer.

class Refused extends Error {}

const hub = {
  token: "",

  // The token arrives after the #, which a browser never sends, and is taken out of the address at once.
  findToken() {
    const given = new URLSearchParams(location.hash.slice(1)).get("token");
    if (given) {
      sessionStorage.token = given;
      history.replaceState(null, "", location.pathname);
    }
    this.token = sessionStorage.token ?? "";
  },

  async call(path, body) {
    const headers = { Authorization: `Bearer ${encodeURIComponent(this.token)}`, "Content-Type": "application/json" };
    const sending = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`console/${path}`, { headers, signal: AbortSignal.timeout(60_000), ...sending });
    if (response.status === 401) throw new Refused();
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.detail?.[0]?.msg ?? answer.detail);
    return answer;
  },

  // Everything after the last of these events, in as many pages as it takes.
  async catchUp(run, events, isWanted = () => true) {
    for (;;) {
      const page = await this.call(`events?${new URLSearchParams({ run, after: events.at(-1)?.seq ?? 0 })}`);
      if (!isWanted()) return events;
      for (const event of page) events.push(event);
      if (page.length < SHORTEST_FULL_PAGE) return events;
    }
  },

  async asFipa(event) {
    return saved ? saved.fipa[event.seq] : (await this.call("acl", event.data)).text;
  },
};

function tokenPage() {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.token = input.value.trim();
    location.reload();
  };
  return h(
    "main.gate",
    h("h1", hub.token ? "That token is not this hub's" : "The console needs a token"),
    h("p", "In a class, paste the token that your instructor gave you."),
    h(
      "p",
      "If the hub is yours, open the link that bidhall printed in the terminal when it started. It ends in #token=…",
    ),
    h(
      "p",
      "Or, for a hub started with ",
      h("code", "bidhall hub"),
      ", paste the ",
      h("code", "operator_token"),
      " from ",
      h("code", "hub.json"),
      " in its BIDHALL_HOME, which is ",
      h("code", ".bidhall"),
      " by default.",
    ),
    h("form.row", { onsubmit }, field("Token", input), h("button.primary", "Open")),
  );
}
