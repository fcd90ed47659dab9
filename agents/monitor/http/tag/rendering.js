// Showing an ad. An advertiser's words only ever become text nodes.

const makeElement = (name, properties, ...children) => {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
};

const explainAd = (box, ad, mode) => {
  const out = optedOut();
  resumeErasures();
  const basis = `Your reading history ${mode === "personalised" ? "on this site could be" : "was not"}`;
  const note = makeElement("p", { role: "status" }, `${basis} taken into account.`);
  const choose = async ({ target }) => {
    optOut(!out);
    target.remove();
    const say = (text) => (note.textContent = text);
    if (out) return say("Ads may be personalised again.");
    say("Your history will be erased once the ad server answers.");
    await erasures;
    say("You have opted out of personalised ads in this browser.");
  };
  const dialog = makeElement("dialog", { ariaLabel: "Why this ad?", onclose: () => dialog.remove() },
    makeElement("strong", {}, "Why this ad?"),
    makeElement("p", {}, `This ad is from ${ad.advertiser}. ${ad.why}`),
    note,
    makeElement("button", { type: "button", onclick: choose }, `${out ? "Allow" : "Opt out of"} personalised ads`),
    makeElement("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close"));
  box.append(dialog);
  dialog.showModal();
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
  slot.querySelector(".st-holder")?.remove();
  delete slot.dataset.filled;
};

const renderAd = async (slot, ad, mode, signal) => {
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
  // The slot may have been hidden since it asked.
  await whenShown(slot, signal);

  const holder = addHolder(slot, width || 300);
  const reserved = reservedHeight(slot);
  const { minHeight } = slot.style;
  const scale = () => Math.min(1, slot.clientWidth / width, (reservedHeight(slot) || height) / height);
  // A banner that can't be read is shown as text, and text needs some room too.
  const banner = (image || ad.frame_url) && height >= 20 && scale() >= 0.6;
  if (!banner) {
    setWidth(holder, 300);
    if (slot.clientWidth < 100) return clear(slot);
  }

  const sandbox = "allow-scripts allow-popups allow-popups-to-escape-sandbox";
  const frame = banner && ad.frame_url && makeElement("iframe", { sandbox, src: ad.frame_url, title: ad.title });
  const link = (...children) =>
    makeElement("a", { href: ad.click_url, rel: "sponsored noopener", target: "_blank", dir: "auto" }, ...children);
  const body = frame || (banner ? link(image) : link(makeElement("strong", {}, ad.title), makeElement("span", {}, ad.text)));
  const label = makeElement("div", {},
    makeElement("span", {}, banner ? "Ad" : `Ad · ${ad.advertiser}`),
    makeElement("button", { type: "button", onclick: () => explainAd(box, ad, mode) }, "Why this ad?"));
  const box = makeElement("div", { className: `st-ad st-${banner ? "banner" : "text"}`, inert: frame }, label, body);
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
    clear(slot);
    if (!reserved) slot.style.minHeight = minHeight;
  });

  // The frame stays unseen, and the fallback in place, until frame.js reports.
  if (frame) {
    await new Promise((done) =>
      addEventListener("message", ({ source }) => source === frame.contentWindow && done(), { signal }));
    box.inert = false;
  }
  if (!reserved) slot.style.minHeight = `${banner ? Math.max(height * scale(), 50) : 120}px`;
  slot.dataset.filled = "";
  // The empty slot may have had no area to judge it by.
  await whenShown(box, signal);
  await Promise.all([send(ad.impression_url), whenViewed(box, signal)]);
  await send(`${ad.impression_url}/viewable`);
};
