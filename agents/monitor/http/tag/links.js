// Runs in an HTML ad's frame before the creative, and has each way out of it count as the ad's click.
// `ad` has its `click` link, its landing page's host as `home`, all the `hosts` that it names, and whether its
// own clickTag `isReplaced`.
{
  const signature = ad.click.slice(-20);
  const tell = () => parent.postMessage("smarttarget:click", "*");

  const hostOf = (url) => url.host.replace(/^www\./, "");

  // A reader who opens the privacy notice in an ad's corner has not clicked the ad.
  const NOTICE_HOST = new RegExp(
    "(^|\\.)(aboutads|youradchoices|youronlinechoices|networkadvertising|evidon|truste|trustarc" +
    "|(adssettings|myadcenter)\\.google)\\.\\w+$");
  const isNotice = (url, link) => {
    const label = link?.textContent.trim() || link?.querySelector("[alt]")?.alt || link?.title || link?.ariaLabel;
    const looksIt = NOTICE_HOST.test(url.hostname) || /ad.?choices|whythisad/i.test(url.pathname);
    return hostOf(url) !== ad.home && (looksIt || /^ad.?choices$/i.test(label));
  };

  // The server follows a link to a host that the ad names. Any other link is left alone, and reported.
  const through = (url) => {
    const isNamed = /^https?:/.test(url.protocol) && ad.hosts.includes(hostOf(url));
    return isNamed && !url.href.includes(signature) ? ad.click + encodeURIComponent(url.href) : url.href;
  };
  const report = (href) => {
    if (!href.includes(signature)) fetch(ad.click, { keepalive: true, redirect: "manual" }).catch(() => {});
    tell();
  };
  const wayOut = (href) => {
    try {
      const url = new URL(href, document.baseURI);
      return href && href[0] !== "#" && /^(https?|mailto|tel):/.test(url.protocol) && url;
    } catch {}
  };

  // Browsers differ in whether a `javascript:` link runs in a sandbox. It is emptied for the click, and run here.
  const run = (link, href, event) => {
    link.setAttribute("target", "_self");
    link.setAttribute("href", "javascript:");
    setTimeout(() => {
      link.setAttribute("href", href);
      if (!event.defaultPrevented) window.eval(unescape(href.replace(/^javascript:/i, "")));
    });
  };

  const follow = (event) => {
    const link = event.composedPath().find((node) => node.matches?.("a[*|href], area[href]"));
    if (!link || event.button > 1) return;
    const href = (link.href.baseVal ?? link.getAttribute("href")).trim();
    if (/^javascript:/i.test(href)) return run(link, href, event);
    if (!href || href[0] === "#") event.preventDefault();
    const url = wayOut(href);
    if (!url || navigator.userActivation?.isActive === false) return;
    // The sandbox lets nothing open in the publisher's page.
    link.setAttribute("target", "_blank");
    if (isNotice(url, link)) return;
    const address = through(url);
    link.setAttribute("href", address);
    // The creative may yet take the click for itself.
    setTimeout(() => event.defaultPrevented || report(address));
  };
  addEventListener("click", follow, true);
  addEventListener("auxclick", follow, true);

  const open = window.open.bind(window);
  window.open = (href, target, ...features) => {
    const url = wayOut(`${href ?? ""}`);
    if (!url || navigator.userActivation?.isActive === false || isNotice(url)) return open(href, target, ...features);
    const address = through(url);
    report(address);
    return open(address, "_blank", ...features);
  };

  const names = ["clickTag", "clickTAG", "clicktag"];
  // Some zips look for it in their page's query.
  const query = new URLSearchParams(names.map((name) => [name, ad.click]));
  if (ad.isReplaced && location.host) history.replaceState(null, "", `${location.href.split("?")[0]}?${query}`);
  for (const name of names) {
    let value = ad.click;
    const set = (own) => ad.isReplaced || !wayOut(`${own ?? ""}`) || (value = own);
    Object.defineProperty(window, name, { get: () => value, set, configurable: true });
  }
}
