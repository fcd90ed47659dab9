// Prebid.js's best bid for a slot. Only pages with `data-prebid` load this module.

const WAIT_MS = 1500; // for Prebid to load and start an auction
const LONGEST_AUCTION_MS = 5000;
const GRACE_MS = 200; // past an auction's own timeout

// By ad unit, its latest auction. Each serves one slot once, so a new page view waits for a new auction.
const auctions = new Map();
const changes = new EventTarget();

const note = (ended, { auctionId, adUnitCodes, timeout }) => {
  for (const code of new Set(adUnitCodes)) {
    if (!ended) auctions.set(code, { auctionId, timeout });
    else if (auctions.get(code)?.auctionId === auctionId) auctions.get(code).ended = true;
  }
  changes.dispatchEvent(new Event("change"));
};

((window.pbjs ||= {}).que ||= []).push(() => {
  const steps = ["auctionInit", "auctionEnd"];
  for (const { eventType, args } of pbjs.getEvents()) {
    if (steps.includes(eventType)) note(eventType === "auctionEnd", args);
  }
  for (const step of steps) pbjs.onEvent(step, (auction) => note(step === "auctionEnd", auction));
});

// Resolves once the condition holds, or the time is up.
const until = (holds, milliseconds) =>
  new Promise((done) => {
    const finish = () => {
      changes.removeEventListener("change", look);
      done();
    };
    const look = () => holds() && finish();
    changes.addEventListener("change", look);
    setTimeout(finish, milliseconds);
    look();
  });

// In the ad server's currency. Without a rate, a bid can't be compared with an ad.
const priceOf = ({ cpm, currency }) => {
  if (currency === CURRENCY) return +cpm;
  try {
    return pbjs.convertCurrency(cpm, currency, CURRENCY);
  } catch {
    console.warn(`A bid in ${currency} sets no floor in ${CURRENCY}. Add Prebid's currency module.`);
  }
};

// Resolves to whether Prebid could render it.
const show = ({ adId, width, height }, room) =>
  new Promise((done) => {
    const frame = Object.assign(document.createElement("iframe"), { width, height, title: "Ad", scrolling: "no" });
    room.append(frame);
    const hear = (event) => {
      if ((event.adId ?? event.bid?.adId) !== adId) return;
      done(!event.reason);
      if (event.reason) frame.remove();
    };
    for (const name of ["adRenderSucceeded", "adRenderFailed"]) pbjs.onEvent(name, hear);
    pbjs.renderAd(frame.contentDocument, adId);
  });

export default async ({ prebid: code, prebidWait }, signal) => {
  const fresh = () => auctions.has(code) && !auctions.get(code).used;
  await until(fresh, +prebidWait || WAIT_MS);
  if (!fresh()) return;
  const longest = Math.min(+auctions.get(code).timeout || LONGEST_AUCTION_MS, LONGEST_AUCTION_MS);
  await until(() => auctions.get(code).ended, longest + GRACE_MS);
  if (signal.aborted || !fresh()) return;
  auctions.get(code).used = true;
  const [bid] = pbjs.getHighestCpmBids(code);
  if (bid?.mediaType === "banner") return { price: priceOf(bid), show: (room) => show(bid, room) };
};
