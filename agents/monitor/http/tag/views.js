// Page views, their slots, and the tag's commands.

// Everything since the last navigation. Aborting it drops its calls.
let visit;
// The page's own view, and all the views since the last navigation: an endless page has one for each article.
let page, views;
// By slot, a controller that removes its ad. It also has the `slot`, its `article` and its `ad`.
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

const describeSlot = (slot) => {
  const { smarttarget: id, placement, sizes, values } = slot.dataset;
  const room = measureRoom(slot);
  const listed = sizes?.match(/\d+x\d+/g) || [];
  const fitting = listed.filter((size) => parseInt(size) <= room.width);
  return {
    id: id || KEY,
    placement: placement || id,
    sizes: fitting.length ? fitting : listed,
    values: JSON.parse(values || "{}"),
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
    const text = await send(`${server}/v1/decide`, () => {
      checkConsent();
      view.followed = visitor = visitorId();
      return {
        ...view.facts,
        request_id,
        page_view: view.id,
        visitor,
        consent: !!visitor,
        previous_dwell_s: visitor && previous_dwell_s,
        ads_nearby: adsNearby(),
        slots: slots.map(({ slot }) => describeSlot(slot)),
      };
    }, view.signal);
    checkConsent();
    if (!text) return;
    const answer = JSON.parse(text);
    view.id = answer.page_view;
    answer.slots.forEach(({ ad }, i) => {
      slots[i].ad = ad;
      if (ad) renderAd(slots[i].slot, ad, answer.mode, slots[i].signal).catch(warn);
    });
  } catch (error) {
    // One slot's faulty attributes must cost neither the other slots nor the page view.
    if (slots[1]) for (const claim of slots) await decide(view, [claim]);
    else {
      warn(error, slots[0]?.slot);
      if (slots[0] && !view.id) await decide(view, []);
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
    whenShown(slot, claim.signal).then(() => {
      const url = article && attempt(() => new URL(article, document.baseURI).href);
      const { language, values } = page.facts;
      visit.firstSlots ||= slotClaims.size;
      // Share buttons and players have a `data-url` too. One on another site is no article of this page.
      request(url?.startsWith(`${location.origin}/`) ? viewOf({ url, title, language, values }) : page, claim);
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
  // A content security policy has no say over a constructed style sheet.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  document.adoptedStyleSheets.push(sheet);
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
  push: ([name, value]) => api[name](value),
});
if (objects) erase();
consent({ true: true, false: false }[script.dataset.consent]);
queued?.forEach?.((command) => attempt(() => api.push(command)));
document.readyState === "loading" ? document.addEventListener("DOMContentLoaded", start) : start();
