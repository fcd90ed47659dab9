// Showing an ad. An advertiser's words only ever become text nodes.

const makeElement = (name, properties, ...children) => {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
};

// A slot with less height than this has reserved no room, and grows.
const reservedHeight = (slot) => (slot.clientHeight < 50 ? undefined : slot.clientHeight);

// A slot that shrinks to its content, as a float or a flex item does, takes its width from this element.
const setWidth = (holder, width) => {
  holder.style.gridTemplateColumns = `minmax(${Math.min(width, 160)}px,min(${width}px,100vw))`;
};

const addHolder = (slot, width) => {
  const holder = makeElement("div", { className: "st-holder" });
  setWidth(holder, width);
  slot.append(holder);
  return holder;
};

const measureRoom = (slot) => {
  const holder = addHolder(slot, 1000);
  const width = slot.clientWidth || undefined;
  holder.remove();
  return { width, height: reservedHeight(slot) };
};

// The holder may also be a copy, in a body that was restored from a cache.
const clear = (slot) => {
  slot.querySelector(".st-holder,.st-native,.st-backfill")?.remove();
  delete slot.dataset.filled;
  delete slot.dataset.backfill;
};

const nativeOf = (slot) => slot.querySelector(":scope>template[data-native]");

const countAd = async (slot, box, ad, signal) => {
  announce(slot, "filled", { source: "smarttarget", campaign: ad.campaign, ad: ad.id });
  // Each tracker is called once, and not if consent has been withdrawn since the ad was chosen.
  const track = (event) => ad.trackers?.[event]?.splice(0).map((src) => visitorId() && makeElement("img", { src }));
  box.onclick = box.onauxclick = ({ target, button }) => {
    if (button < 2 && target.closest("a,button")?.href) track("click");
  };
  addEventListener("message", ({ source, data }) =>
    data === "smarttarget:click" && source === box.lastChild.contentWindow && track("click"), { signal });
  // The empty slot may have had no area to judge it by.
  await whenShown(box, signal);
  track("impression");
  await Promise.all([count(ad.impression_url), whenViewed(box, signal)]);
  await count(`${ad.impression_url}/viewable`);
};

// `giveUp` passes the slot on. If it has backfill, it is `impatient` with a frame that stays blank.
const renderAd = async (slot, ad, mode, signal, giveUp, impatient) => {
  const template = !ad.frame_url && nativeOf(slot);
  const loading = Promise.all([wordsFor(slot), template && loadModule("native")]);
  const image = ad.image && makeElement("img", { src: ad.image, alt: ad.title });
  let [width, height] = ad.size?.split("x") || [];
  if (image) {
    await image.decode().catch(warn);
    const { naturalWidth, naturalHeight } = image;
    // A stated size is believed if the file has its shape. A file that failed has no size at all.
    if (!(Math.abs((naturalWidth / naturalHeight) * (height / width) - 1) < 0.05)) {
      [width, height] = [naturalWidth, naturalHeight];
    }
  }
  const [say, fillNative] = await loading;
  // The slot may have been hidden since it asked.
  await whenShown(slot, signal);

  const link = (...children) =>
    makeElement("a", { href: ad.click_url, rel: "sponsored noopener", target: "_blank", dir: "auto" }, ...children);
  const makeLabel = (short) => makeElement("div", {},
    makeElement("span", {}, short ? say("Ad") : `${say("Ad")} · ${ad.advertiser}`),
    makeElement("button", { type: "button", onclick: () => explain(box, ad, mode, say) }, say("Why this ad?")));
  let box;
  signal.addEventListener("abort", () => clear(slot));
  if (fillNative) {
    slot.append((box = fillNative(template, ad, image?.naturalWidth && image, makeLabel(), link)));
    slot.dataset.filled = "native";
    return countAd(slot, box, ad, signal);
  }

  const holder = addHolder(slot, width || 300);
  const reserved = reservedHeight(slot);
  const { minHeight } = slot.style;
  const scale = () => Math.min(1, slot.clientWidth / width, (reservedHeight(slot) || height) / height);
  // A banner that can't be read is shown as text, and text needs some room too.
  const banner = (image || ad.frame_url) && height >= 20 && scale() >= 0.6;
  if (!banner) {
    setWidth(holder, 300);
    if (slot.clientWidth < 100) return giveUp();
  }

  const sandbox = "allow-scripts allow-popups allow-popups-to-escape-sandbox";
  const frame = banner && ad.frame_url && makeElement("iframe", { sandbox, src: ad.frame_url, title: ad.title });
  const body = frame || (banner ? link(image) : link(makeElement("strong", {}, ad.title), makeElement("span", {}, ad.text)));
  box = makeElement("div", { className: `st-ad st-${banner ? "banner" : "text"}`, inert: frame }, makeLabel(banner), body);
  const fit = () => {
    box.style.cssText = `width:${width * scale()}px;height:${height * scale()}px`;
    if (frame) frame.style.cssText = `width:${width}px;height:${height}px;scale:${scale()}`;
  };
  const observer = new ResizeObserver(fit);
  if (banner) {
    fit();
    observer.observe(slot);
  }
  holder.append(box);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    if (!reserved) slot.style.minHeight = minHeight;
  });

  // The frame stays unseen, and the fallback in place, until frame.js reports.
  if (frame) {
    const timer = impatient && setTimeout(giveUp, 2 * PATIENCE_MS);
    await new Promise((done) =>
      addEventListener("message", ({ source, data }) =>
        data === "smarttarget:rendered" && source === frame.contentWindow && done(), { signal }));
    clearTimeout(timer);
    box.inert = false;
  }
  if (!reserved) slot.style.minHeight = `${banner ? Math.max(height * scale(), 50) : 120}px`;
  slot.dataset.filled = "";
  return countAd(slot, box, ad, signal);
};
