// Smart Targeting's tag: fills each element that has a data-smarttarget attribute with an ad.
(() => {
  const server = document.currentScript.src.replace(/\/tag\.js.*/, "");
  const KEY = "smarttarget";

  const post = (path, body) =>
    fetch(server + path, { method: "POST", body: JSON.stringify(body), credentials: "omit", keepalive: true });

  const storedId = () => {
    try {
      return localStorage.getItem(KEY);
    } catch {
      return null;
    }
  };

  const element = (name, style, properties, ...children) => {
    const node = Object.assign(document.createElement(name), properties);
    node.style.cssText = style;
    node.append(...children);
    return node;
  };

  const render = (slot, ad) => {
    const [width, height] = (ad.size || "").split("x");
    const size = ad.size ? { width, height } : {};
    const link = (...children) =>
      element("a", "display:block;color:inherit;text-decoration:none",
        { href: ad.click_url, rel: "sponsored noopener", target: "_blank" }, ...children);
    const body = ad.frame_url
      ? element("iframe", "border:0", { src: ad.frame_url, title: ad.title, ...size,
        sandbox: "allow-scripts allow-popups allow-popups-to-escape-sandbox" })
      : ad.image
        ? link(element("img", "max-width:100%;height:auto", { src: ad.image, alt: ad.title, ...size }))
        : link(element("strong", "display:block", {}, ad.title), ad.text);
    const label = element("small", "display:block;opacity:.7", { title: ad.why }, `Ad · ${ad.advertiser}`);
    slot.replaceChildren(element("div", "padding:12px;border:1px solid #8885;border-radius:8px", {}, label, body));
    fetch(ad.impression_url, { credentials: "omit", keepalive: true });
  };

  const load = async () => {
    const slots = [...document.querySelectorAll("[data-smarttarget]")];
    const visitor = navigator.globalPrivacyControl ? null : storedId();
    const answer = await post("/v1/decide", {
      url: location.href,
      title: document.title,
      referrer: document.referrer,
      visitor,
      consent: !!visitor,
      slots: slots.map(({ dataset }) => ({
        id: dataset.smarttarget,
        placement: dataset.placement,
        sizes: dataset.sizes?.split(/[ ,]+/),
      })),
    });
    if (answer.ok) (await answer.json()).slots.forEach(({ ad }, i) => ad && render(slots[i], ad));
  };

  window.smarttarget = {
    consented: () => !!storedId(),
    consent(given) {
      const id = storedId();
      if (given && !id && !navigator.globalPrivacyControl) {
        localStorage.setItem(KEY, crypto.getRandomValues(new Uint32Array(4)).join("-"));
      } else if (!given && id) {
        localStorage.removeItem(KEY);
        post("/v1/forget", { visitor: id });
      }
    },
  };

  const start = () => {
    document.dispatchEvent(new Event("smarttarget:ready"));
    load();
  };
  document.readyState === "loading" ? addEventListener("DOMContentLoaded", start) : start();
})();
