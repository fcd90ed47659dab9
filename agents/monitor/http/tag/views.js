// Page views, their slots, and the tag's commands.

// Everything since the last navigation. Aborting it drops its calls.
let visit;
// The page's own view, and all the views since the last navigation: an endless page has one for each article.
let page, views;
// By slot, a controller that removes its ad. It also has the `slot`, its `article`, its page `view`, Prebid's
// `bid` and our `ad`, and says whether the slot was `given` to backfill.
const slotClaims = new Map();

// Visible time in the latest page view, in milliseconds.
let dwell = 0, since, visible;
const clock = () => {
  const now = performance.now();
  if (visible) dwell += now - since;
  since = now;
  visible = !document.hidden;
};

const leave = () => {
  clock();
  if (page?.followed && visitorId()) attempt(() => sessionStorage.setItem(KEY, dwell / 1000));
  dwell = 0;
};

const takeDwell = () => {
  const seconds = parseFloat(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  return seconds;
};

const placementOf = ({ dataset }) => dataset.placement || dataset.smarttarget;

const describeSlot = ({ slot, bid }) => {
  const { smarttarget: id, sizes, values, floor } = slot.dataset;
  const listed = sizes?.match(/\d+x\d+/g) || [];
  // A publisher's own markup scales the images that it asks for.
  const room = listed[0] && nativeOf(slot) ? {} : measureRoom(slot);
  const fitting = listed.filter((size) => parseInt(size) <= room.width);
  if (floor && !(floor >= 0)) throw Error(`data-floor is not a price: ${floor}`);
  return {
    id: id || KEY,
    placement: placementOf(slot),
    sizes: fitting.length ? fitting : listed,
    values: JSON.parse(values || "{}"),
    floor: Math.max(floor || 0, bid?.price || 0) || undefined,
    ...room,
  };
};

// An ad that is more than a window's height away may show again.
const adsNearby = () =>
  [...slotClaims].flatMap(([slot, { ad }]) => {
    const { top, bottom, height } = slot.getBoundingClientRect();
    return ad && height && bottom > -innerHeight && top < 2 * innerHeight ? [[ad.campaign, ad.id]] : [];
  });

const decide = async (view, slots) => {
  const request_id = randomId();
  const previous_dwell_s = visitorId() && !view.id ? attempt(takeDwell) : undefined;
  let visitor;
  // If consent was withdrawn meanwhile, the last try may have reached the server after the erasure.
  const checkConsent = () => {
    if (visitor && visitor !== visitorId()) eraseProfile(visitor);
  };
  try {
    const text = await send("decide", () => {
      checkConsent();
      view.followed = visitor = visitorId();
      slots = slots.filter(({ given }) => !given);
      return {
        // An iPad calls itself a Mac, and no Mac has a touch screen.
        device: navigator.maxTouchPoints && /Macintosh/.test(navigator.userAgent) ? "tablet" : undefined,
        ...view.facts,
        request_id,
        page_view: view.id,
        visitor,
        consent: !!visitor,
        privacy,
        previous_dwell_s: visitor && previous_dwell_s,
        ads_nearby: adsNearby(),
        slots: slots.map(describeSlot),
      };
    }, view.signal);
    checkConsent();
    if (!text) return;
    const answer = JSON.parse(text);
    view.id = answer.page_view;
    answer.slots.forEach(({ ad }, i) => fillSlot(slots[i], ad, answer.mode).catch(warn));
  } catch (error) {
    // One slot's faulty attributes must cost neither the other slots nor the page view.
    if (slots[1]) for (const claim of slots) await decide(view, [claim]);
    else {
      warn(error, slots[0]?.slot);
      if (slots[0] && !view.id) await decide(view, []);
      if (slots[0]) backfill(slots[0]).catch(warn);
    }
  }
};

// Resolves when the first call may go.
let ready;

// A page view's calls go one at a time, since each needs its id from the first. Slots that wait share a call.
const request = (view, ...slots) => {
  view.slots.push(...slots);
  view.calls = view.calls.then(() => {
    if (view.slots[0] || !view.asked || (visitorId() && !view.followed)) {
      view.asked = true;
      return decide(view, view.slots.splice(0, 50));
    }
  });
};

// The reader may have come to an article by a longer address, such as one with a campaign's parameters.
const viewOf = (facts) => {
  let view = views.find((other) => [..."?&#"].some((mark) => `${other.facts.url}#`.startsWith(facts.url + mark)));
  if (!view) {
    leave();
    views.push((view = { facts, signal: visit.signal, slots: [], calls: ready }));
  }
  return view;
};

const allSlots = () => document.querySelectorAll("[data-smarttarget]");
const articleOf = (slot) => slot.closest("[data-smarttarget][data-url],article[data-url]")?.dataset;

const findSlots = () => {
  for (const slot of allSlots()) {
    const { url: article, title } = articleOf(slot) || {};
    const earlier = slotClaims.get(slot);
    if (earlier && earlier.article === article) continue;
    earlier?.abort();
    clear(slot);
    const claim = Object.assign(new AbortController(), { slot, article });
    slotClaims.set(slot, claim);
    whenShown(slot, claim.signal).then(async () => {
      wordsFor(slot);
      const url = article && attempt(() => new URL(article, document.baseURI).href);
      const { language, values } = page.facts;
      visit.firstSlots ||= slotClaims.size;
      // Share buttons and players have a `data-url` too. One on another site is no article of this page.
      claim.view = url?.startsWith(`${location.origin}/`) ? viewOf({ url, title, language, values }) : page;
      if (slot.dataset.prebid) claim.bid = await (await loadModule("prebid"))?.(slot.dataset, claim.signal).catch(warn);
      if (claim.signal.aborted) return;
      request(claim.view, claim);
      await ready;
      if (hasBackfill(claim)) claim.timer = setTimeout(backfill, PATIENCE_MS, claim);
    });
  }
};

// Whether the reader has scrolled on to another article, with the earlier ones still in place.
const isEndless = () => {
  const all = [...slotClaims.values()];
  return (
    all.some(({ slot, article }) => article && slot.isConnected && article === articleOf(slot)?.url) ||
    (scrollY && all.every(({ slot }) => slot.isConnected) && allSlots().length > visit.firstSlots)
  );
};

const newPage = (facts, endless) => {
  if (!endless) {
    visit?.abort();
    visit = new AbortController();
    views = [];
    slotClaims.forEach((claim) => claim.abort());
    slotClaims.clear();
  }
  page = viewOf({ url: location.href, title: document.title, ...facts });
  // The root stands in for slots, so that a page with none in view is still a page view.
  whenShown(document.documentElement, visit.signal).then(() => request(page));
  findSlots();
};

const first = { referrer: document.referrer };

const start = () => {
  addStyle(STYLE);
  attempt(() => window.__uspapi("getUSPData", 1, (data) => (privacy.us_privacy = data?.uspString)));
  ready = askConsentTools().catch(warn);
  enrol();
  newPage(first);
  new MutationObserver(findSlots).observe(document, { childList: true, subtree: true, attributeFilter: ["data-url"] });
  document.addEventListener("visibilitychange", clock);
  addEventListener("pagehide", leave);
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    // Back from another page, whose visible time is the one to send.
    page.followed = false;
    newPage(page.facts);
  });
};

const queued = window.smarttarget;
const api = (window.smarttarget = {
  consent,
  forget,
  optOut,
  page: (facts) => (page ? newPage(facts, isEndless()) : Object.assign(first, facts)),
  words: (words) => Object.assign(ownWords, words),
  push: ([name, value]) => api[name](value),
});
if (objects) erase();
consent({ true: true, false: false }[script.dataset.consent]);
queued?.forEach?.((command) => attempt(() => api.push(command)));
document.readyState === "loading" ? document.addEventListener("DOMContentLoaded", start) : start();
