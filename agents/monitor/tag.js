// Smart Targeting's tag: fills each element that has a data-smarttarget attribute. See docs/tag.md.
// It is served without its comments and spacing.
(() => {
  const queued = window.smarttarget;
  // The script is on the page twice.
  if (queued?.optOut) return;

  const script = document.currentScript;
  const server = script.src.replace(/\/tag\.js.*/, "");
  const KEY = "smarttarget";
  const OPTED_OUT = "out";

  // The reserved space sizes the ad, never the other way round. Fallback content stays beneath it, hidden.
  // A doubled class outweighs the page's own rules for links, images and buttons.
  const STYLE = `
    :where([data-smarttarget][data-filled]){position:relative;visibility:hidden}
    .st-ad.st-ad,.st-ad.st-ad *{all:revert;box-sizing:border-box}
    .st-ad.st-ad{position:absolute;inset:0;margin:auto;visibility:visible;container-type:size;overflow:hidden;
      display:flex;flex-direction:column;font:14px/1.4 var(--st-font,system-ui);color:var(--st-color,inherit)}
    .st-ad.st-text{border:1px solid var(--st-border,#8885);border-radius:var(--st-radius,12px);
      background:var(--st-background,#8881);padding:0 16px}
    .st-ad.st-ad a{flex:1;min-height:0;display:flex;flex-direction:column;justify-content:center;gap:4px;
      color:inherit;text-decoration:none;outline-offset:-2px}
    .st-ad.st-text a{padding:0 0 8cqh}
    .st-ad.st-ad a *{display:-webkit-box;-webkit-box-orient:vertical;-webkit-line-clamp:var(--st-lines,1);
      overflow:hidden;overflow-wrap:anywhere}
    .st-ad.st-ad strong{font-size:clamp(14px,min(8cqw,16cqh),24px);line-height:1.2;color:var(--st-accent,inherit)}
    .st-ad.st-ad img{width:100%;height:100%;object-fit:contain}
    .st-ad.st-ad iframe{position:absolute;left:0;border:0;transform-origin:0 0}
    .st-ad.st-ad button{font:inherit;color:inherit;background:none;border:0;padding:0;cursor:pointer;
      text-decoration:underline}
    .st-ad.st-ad div{display:flex;gap:8px;font-size:12px;white-space:nowrap}
    .st-ad.st-ad div span{flex:1;overflow:hidden;text-overflow:ellipsis}
    .st-ad.st-text div{padding:min(12px,8cqh) 0 0;opacity:.8}
    .st-ad.st-banner div{position:absolute;inset:0 0 auto auto;z-index:1;padding:0 8px;color:#fff;background:#222c}
    .st-ad.st-ad dialog{width:360px;padding:24px;border:1px solid #8885;border-radius:12px;
      box-shadow:0 0 0 100vmax #0008}
    .st-ad.st-ad dialog button{margin:0 8px 0 0;padding:8px 12px;border:1px solid #8885;border-radius:8px;
      text-decoration:none}
    @container (height<80px){.st-ad.st-ad a span{display:none}}
    @container (height>145px){.st-ad a{--st-lines:2}}
    @container (height>220px){.st-ad a{--st-lines:3}}`;

  const get = (url, options) => fetch(url, { credentials: "omit", keepalive: true, ...options });

  const post = async (path, body) => {
    const answer = await get(server + path, { method: "POST", body: JSON.stringify(body) });
    if (!answer.ok) throw Error(await answer.text());
    return answer.json();
  };

  const { warn } = console;

  // Consent. Storage is read only while the page states consent, or when the reader asks to be forgotten.

  let consented = script.dataset.consent === "true";
  let page;

  // Browsers can forbid storage. Ads then follow the page alone.
  const attempt = (action) => {
    try {
      return action();
    } catch {}
  };

  const allowed = () => consented && !navigator.globalPrivacyControl;
  const stored = () => attempt(() => localStorage.getItem(KEY));
  const store = (value) => attempt(() => localStorage.setItem(KEY, value));
  const optedOut = () => allowed() && stored() === OPTED_OUT;

  // Never held in memory, so that a withdrawal in one tab holds in the others.
  const visitorId = () => (allowed() && !optedOut() && stored()) || undefined;

  const enrol = () => {
    if (allowed() && !stored()) store(crypto.getRandomValues(new Uint32Array(4)).join("-"));
    if (page?.asked && !page.followed && visitorId()) request([]);
  };

  const eraseProfile = (visitor) =>
    post("/v1/forget", { visitor }).catch(() => setTimeout(eraseProfile, 10000, visitor));

  const erase = () => {
    const id = stored();
    if (!id || id === OPTED_OUT) return;
    localStorage.removeItem(KEY);
    sessionStorage.removeItem(KEY);
    eraseProfile(id);
  };

  const forget = () => {
    consented = false;
    erase();
  };

  const consent = (given) => {
    if (given === true) {
      consented = true;
      enrol();
    } else if (consented) forget();
  };

  const optOut = (out = true) => {
    if (out) {
      erase();
      store(OPTED_OUT);
    } else if (stored() === OPTED_OUT) {
      localStorage.removeItem(KEY);
      enrol();
    }
    document.dispatchEvent(new CustomEvent("smarttarget:optout", { detail: out }));
  };

  // Resolves when an IAB TCF consent tool has answered, or has had its time.
  const askConsentTool = () =>
    new Promise((done) => {
      if (!window.__tcfapi) return done();
      setTimeout(done, 500);
      __tcfapi("addEventListener", 2, (data, success) => {
        if (success && data.gdprApplies !== false && /tcloaded|useractioncomplete/.test(data.eventStatus)) {
          // The purposes: store an id, build a profile for ads, and choose ads by it.
          consent([1, 3, 4].every((purpose) => data.purpose?.consents?.[purpose]));
        }
        done();
      });
    });

  // Showing an ad. An advertiser's words only ever become text nodes.

  const element = (name, properties, ...children) => {
    const node = Object.assign(document.createElement(name), properties);
    node.append(...children);
    return node;
  };

  const explain = (box, ad, mode) => {
    const out = optedOut();
    const basis = `Your reading history ${mode === "personalised" ? "on this site could be" : "was not"}`;
    const note = element("p", { role: "status" }, `${basis} taken into account.`);
    const choose = ({ target }) => {
      optOut(!out);
      target.remove();
      note.textContent = out ? "Ads may be personalised again." : "You have opted out of personalised ads here.";
    };
    const dialog = element("dialog", { ariaLabel: "Why this ad?", onclose: () => dialog.remove() },
      element("strong", {}, "Why this ad?"),
      element("p", {}, `This ad is from ${ad.advertiser}. ${ad.why}`),
      note,
      element("button", { type: "button", onclick: choose }, `${out ? "Allow" : "Opt out of"} personalised ads`),
      element("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close"));
    box.append(dialog);
    dialog.showModal();
  };

  // Resolves once half of the box has been in view for a second on end, in a visible tab.
  const viewed = (box, signal) =>
    new Promise((done) => {
      let inView, timer;
      const restart = () => {
        clearTimeout(timer);
        if (inView && !document.hidden) timer = setTimeout(done, 1000);
      };
      const observer = new IntersectionObserver((entries) => {
        inView = entries.pop().intersectionRatio >= 0.5;
        restart();
      }, { threshold: 0.5 });
      observer.observe(box);
      document.addEventListener("visibilitychange", restart, { signal });
      signal.addEventListener("abort", () => {
        observer.disconnect();
        clearTimeout(timer);
      });
    });

  const render = async (slot, ad, mode, { signal }) => {
    // An ad whose image fails is shown as text, so that no empty box is billed.
    let image = ad.image && element("img", { src: ad.image, alt: ad.title });
    await image?.decode().catch(() => (image = null));
    if (signal.aborted || !slot.isConnected) return;

    const sandbox = "allow-scripts allow-popups allow-popups-to-escape-sandbox";
    const frame = ad.frame_url && element("iframe", { sandbox, src: ad.frame_url, title: ad.title });
    const banner = image || frame;
    const [width, height] = (banner && ad.size?.split("x")) || [image?.naturalWidth, image?.naturalHeight];
    // The page has reserved no room.
    if (slot.clientHeight < 50) slot.style.minHeight = `${height || 120}px`;
    const link = (...children) =>
      element("a", { href: ad.click_url, rel: "sponsored noopener", target: "_blank", dir: "auto" }, ...children);
    const body = frame || (image ? link(image) : link(element("strong", {}, ad.title), element("span", {}, ad.text)));
    const label = element("div", {},
      element("span", {}, banner ? "Ad" : `Ad · ${ad.advertiser}`),
      element("button", { type: "button", onclick: () => explain(box, ad, mode) }, "Why this ad?"));
    const box = element("div", { className: `st-ad st-${banner ? "banner" : "text"}` }, label, body);
    if (banner) {
      const scale = Math.min(1, slot.clientWidth / width, slot.clientHeight / height);
      box.style.cssText = `width:${width * scale}px;height:${height * scale}px`;
      if (frame) frame.style.cssText = `width:${width}px;height:${height}px;scale:${scale}`;
    }
    slot.append(box);
    slot.dataset.filled = "";
    signal.addEventListener("abort", () => {
      box.remove();
      delete slot.dataset.filled;
    });
    await Promise.all([get(ad.impression_url), viewed(box, signal)]);
    await get(`${ad.impression_url}/viewable`);
  };

  // Page views.

  // Visible time on this page so far, in milliseconds.
  const clock = () => {
    const now = performance.now();
    if (page.visible) page.dwell += now - page.since;
    page.since = now;
    page.visible = !document.hidden;
    return page.dwell;
  };

  const leave = () => {
    if (page.followed && visitorId()) attempt(() => sessionStorage.setItem(KEY, clock() / 1000));
  };

  const takeDwell = () => {
    const seconds = parseFloat(sessionStorage.getItem(KEY));
    sessionStorage.removeItem(KEY);
    return seconds;
  };

  const describe = (slot) => {
    const { smarttarget: id, placement, sizes, values } = slot.dataset;
    const listed = sizes?.match(/\d+x\d+/g) || [];
    const fitting = listed.filter((size) => parseInt(size) <= slot.clientWidth);
    return {
      id: id || KEY,
      placement: placement || id,
      sizes: fitting.length ? fitting : listed,
      values: JSON.parse(values || "{}"),
    };
  };

  const decide = async (view, slots) => {
    if (view.signal.aborted) return;
    const visitor = visitorId();
    view.followed = !!visitor;
    const answer = await post("/v1/decide", {
      ...view.facts,
      page_view: view.id,
      visitor,
      consent: !!visitor,
      previous_dwell_s: visitor && !view.id ? attempt(takeDwell) : undefined,
      slots: slots.map(describe),
    });
    view.id = answer.page_view;
    // Consent was withdrawn meanwhile, and this call may have reached the server after the erasure.
    if (visitor && visitor !== visitorId()) eraseProfile(visitor);
    answer.slots.forEach(({ ad }, i) => ad && render(slots[i], ad, answer.mode, view).catch(warn));
  };

  // Calls go one at a time: each needs the page view's id from the first.
  let calls;
  const request = (slots) => {
    const view = page;
    view.asked = true;
    calls = calls.then(() => decide(view, slots)).catch(warn);
  };

  // Observers are silent in a tab that has never been shown, so such a tab counts nothing.
  const near = new IntersectionObserver((entries) => {
    const slots = entries
      .filter(({ isIntersecting, target }) => isIntersecting && target !== document.documentElement)
      .map(({ target }) => target);
    slots.forEach((slot) => near.unobserve(slot));
    if (slots.length || !page.asked) request(slots);
  }, { rootMargin: "300px 0px" });

  const findSlots = () => {
    for (const slot of document.querySelectorAll("[data-smarttarget]")) {
      if (!page.slots.has(slot)) near.observe(slot);
      page.slots.add(slot);
    }
  };

  const first = { referrer: document.referrer };

  // A page view is its own controller: aborting it removes its ads and drops its calls.
  const newPage = (facts) => {
    if (page) {
      leave();
      page.abort();
    }
    page = new AbortController();
    page.facts = { url: location.href, title: document.title, ...facts };
    page.slots = new Set();
    page.dwell = 0;
    clock();
    near.takeRecords();
    near.disconnect();
    // The root stands in for slots, so that a page with none in view is still a page view.
    near.observe(document.documentElement);
    findSlots();
  };

  const start = () => {
    // A content security policy has no say over a constructed style sheet.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    document.adoptedStyleSheets.push(sheet);
    calls = askConsentTool().catch(warn);
    newPage(first);
    new MutationObserver(findSlots).observe(document, { childList: true, subtree: true });
    document.addEventListener("visibilitychange", clock);
    addEventListener("pagehide", leave);
    addEventListener("pageshow", ({ persisted }) => {
      if (!persisted) return;
      // Back from another page, whose visible time is the one to send.
      page.followed = false;
      newPage(page.facts);
    });
  };

  const api = (window.smarttarget = {
    consent,
    forget,
    optOut,
    page: (facts) => (page ? newPage(facts) : Object.assign(first, facts)),
    push: ([name, value]) => api[name](value),
  });
  queued?.forEach?.((command) => attempt(() => api.push(command)));
  enrol();
  document.readyState === "loading" ? document.addEventListener("DOMContentLoaded", start) : start();
})();
