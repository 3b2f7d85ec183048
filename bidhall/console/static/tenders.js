// Each tender's bids side by side, with who won and why.
"use strict";

function reasonFor(tender) {
  const winners = [...tender.bids].filter(([, bid]) => bid.isWinner).map(([name]) => name);
  const offers = [...tender.bids.values()].filter((bid) => bid.offer).length;
  if (!winners.length)
    return [...tender.bids.values()].some((bid) => ["called", "bid"].includes(bid.outcome))
      ? "Bidding is open."
      : `Nobody won: ${offers ? "the manager took none of the bids" : "there were no bids"}.`;
  const ways = {
    cheapest: "had the lowest price",
    most_confident: "was the most confident",
    track_record: "came first on price, confidence and track record",
  };
  const said = tender.awards.map((award, place) => {
    if (place) return `The task then went to ${text(award.winner)}, the next best.`;
    const how = Object.hasOwn(ways, text(award.policy))
      ? ways[award.policy]
      : `came first under the policy ${text(award.policy)}`;
    if (award.ranking?.length === 1)
      return offers > 1
        ? `The policy ${text(award.policy)} ruled out every bid but that of ${text(award.winner)}.`
        : `${text(award.winner)} made the only bid.`;
    return `${text(award.winner)} ${how}${award.tie ? ", in a tie that was drawn by lot" : ""}.`;
  });
  return said.join(" ") || `${winners.join(", ")} won. The manager did not say why.`;
}

// A line may end after the owner's part of a name.
function breakable(name) {
  return name.split(/(?<=\/)/).flatMap((part) => [part, h("wbr")]);
}

function tenderCard(tender, viewer) {
  const isPartial = viewer && !tender.manager.startsWith(`${viewer}/`);
  const bids = [...tender.bids]
    .sort(([, a], [, b]) => (b.isWinner ?? 0) - (a.isWinner ?? 0) || !!b.offer - !!a.offer)
    .slice(0, 50);
  const dearest = Math.max(...bids.map(([, bid]) => number(bid.offer?.price)));
  const rows = bids.map(([name, { offer, outcome, why, isWinner }]) => {
    const confidence = number(offer?.confidence ?? 1);
    return h(
      isWinner ? "tr.winner" : "tr",
      h("th", { scope: "row" }, breakable(text(name))),
      h("td", offer && [bar(number(offer.price) / dearest, "offer"), brief(offer.price ?? "none", 12)]),
      h("td", offer && [bar(confidence, "call"), `${Math.round(confidence * 100)}%`]),
      h("td", chip(outcome, toneOf(outcome))),
      h(
        "td.muted",
        brief(
          why ||
            [offer?.note, ...Object.entries(objectIn(offer?.fields)).map(([name, value]) => `${name}: ${text(value)}`)]
              .filter(Boolean)
              .map(text)
              .join(" · "),
          160,
        ),
      ),
    );
  });
  return h(
    "article.card.tender",
    h("header.row", h("h2", text(tender.call.skill)), h("span.muted", `called by ${tender.manager}`)),
    tender.call.input != null && h("p.muted", brief(tender.call.input, 200)),
    h(
      "table",
      h(
        "tr",
        ["Bidder", "Price", "Confidence", "Outcome", "Note"].map((name) => h("th", { scope: "col" }, name)),
      ),
      rows,
    ),
    tender.bids.size > 50 && h("p.muted", `and ${figure(tender.bids.size - 50)} more`),
    isPartial ? h("p.muted", "Other students' bids are sealed.") : h("p.why", reasonFor(tender)),
  );
}

// A long list shows its latest items, and more on request.
function latest(items, most, onMore) {
  const more =
    items.length > most &&
    h("button", { onclick: onMore, "data-focus": "more" }, `Show earlier (${figure(items.length - most)} more)`);
  return [more, items.slice(-most)];
}

function tendersView() {
  const element = h("section.scroll");
  let most = 60;

  function update(app) {
    const [more, tenders] = latest([...app.model.tenders.values()], most, () => ((most += 200), update(app)));
    redraw(
      element,
      more,
      tenders.length
        ? h(
            ".cards.wide",
            tenders.map((tender) => tenderCard(tender, app.viewer)),
          )
        : empty("No task has been put out to tender yet."),
    );
  }

  return { name: "Tenders", element, update };
}
