// What takes a slot: an ad of ours, or else Prebid's bid or the publisher's <template>.
// The template's part is in the tag itself, since it must work while the server is away.

const announce = (slot, name, detail) =>
  slot.dispatchEvent(new CustomEvent(`smarttarget:${name}`, { bubbles: true, detail }));

const backfillOf = (slot) => slot.querySelector(":scope>template:not([data-native])");
const hasBackfill = ({ slot, bid }) => bid || backfillOf(slot);

// Parses markup into a new element, piece by piece as `document.write` does. Its scripts stay inert.
const openStream = (place) => {
  const parser = document.implementation.createHTMLDocument();
  parser.write("<div>");
  const root = parser.body.firstChild;
  place(root);
  // This parser takes scripting to be off, and would fetch a network's stand-in pixel too.
  const write = (markup) => parser.write(markup.replace(/<noscript[^]*?<\/noscript>/gi, ""));
  // The writer has returned by the time this goes on.
  return { write, done: Promise.resolve().then(() => (parser.close(), runScripts(root))) };
};

// As in a page, each waits for those before it and for what they wrote, unless they are `async`.
const runScripts = async (root) => {
  for (const inert of root.querySelectorAll("script")) {
    if (!inert.isConnected) continue;
    const live = makeElement("script", { text: inert.text });
    for (const { name, value } of inert.attributes) live.setAttribute(name, value);
    live.nonce = inert.nonce;
    const blocks = live.src && !inert.hasAttribute("async") && !live.noModule && /^$|script$/i.test(live.type);
    await new Promise((done) => {
      if (blocks) for (const name of ["load", "error"]) live.addEventListener(name, done);
      else done();
      inert.replaceWith(live);
    });
    await live.stream?.done;
  }
};

// Once a page has loaded, `document.write` is ignored or wipes it. A script in a slot now writes where it stands.
const catchWrites = () => {
  for (const [name, end] of [["write", ""], ["writeln", "\n"]]) {
    document[name] = (...texts) => {
      const writer = document.currentScript;
      if (writer?.closest(".st-backfill")) {
        (writer.stream ||= openStream((root) => writer.after(root))).write(texts.join("") + end);
      } else if (document.readyState === "loading") Document.prototype[name].apply(document, texts);
      else warn("Ignored a late document.write", ...texts);
    };
  }
};

// Gives the slot away for good: no ad of ours is shown or counted in it afterwards.
const backfill = async (claim) => {
  const { slot, bid, view, signal } = claim;
  if (claim.given || signal.aborted) return;
  claim.given = true;
  claim.ad = null;
  const template = backfillOf(slot);
  const room = makeElement("div", { className: "st-backfill" });
  const take = (source) => {
    slot.dataset.backfill = source;
    slot.append(room);
  };
  // One try, so that nothing is reported twice.
  const report = (source, price) =>
    view.id && post("backfill", { page_view: view.id, placement: placementOf(slot), source, bid: price }).catch(warn);
  signal.addEventListener("abort", () => clear(slot));

  // `data-floor` is what the template pays.
  if (bid && !(template && bid.price < slot.dataset.floor)) {
    take("prebid");
    const shown = await bid.show(room);
    if (signal.aborted) return;
    if (shown) {
      report("prebid", bid.price);
      return announce(slot, "filled", { source: "prebid" });
    }
    clear(slot);
  }
  if (template) {
    take("template");
    catchWrites();
    openStream((root) => room.append(root)).write(template.innerHTML);
    report("template");
  }
  announce(slot, "empty", { backfill: !!template });
};

// An ad that can't be shown leaves the slot to backfill too.
const fillSlot = async (claim, ad, mode) => {
  clearTimeout(claim.timer);
  if (claim.given || claim.signal.aborted) return;
  const showing = new AbortController();
  const stop = () => showing.abort();
  const giveUp = () => (stop(), backfill(claim));
  claim.signal.addEventListener("abort", stop);
  claim.ad = ad;
  return ad ? renderAd(claim.slot, ad, mode, showing.signal, giveUp, hasBackfill(claim)) : giveUp();
};
