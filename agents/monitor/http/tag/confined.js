// Runs in an HTML ad's frame before the creative, and stands in for what the sandbox takes away.
// Nothing that is stored here outlasts the frame.
{
  const provide = (owner, name, get, set) => Object.defineProperty(owner, name, { get, set, configurable: true });

  for (const name of ["localStorage", "sessionStorage"]) {
    const storage = Object.create({
      getItem: (key) => (Object.hasOwn(storage, key) ? storage[key] : null),
      setItem: (key, value) => void (storage[key] = `${value}`),
      removeItem: (key) => void delete storage[key],
      clear: () => Object.keys(storage).forEach((key) => delete storage[key]),
      key: (place) => Object.keys(storage)[place] ?? null,
      get length() { return Object.keys(storage).length; },
    });
    provide(window, name, () => storage);
  }

  const cookies = new Map();
  provide(document, "cookie", () => [...cookies.values()].join("; "), (text) => {
    const pair = `${text}`.split(";")[0].trim();
    const [name] = pair.split("=");
    const hasExpired = /max-age=(0|-)/i.test(text) || new Date(/expires=([^;]*)/i.exec(text)?.[1]) < Date.now();
    hasExpired ? cookies.delete(name) : cookies.set(name, pair);
  });

  // These would throw. Scripts test for them, and go on without.
  delete window.indexedDB;
  delete window.caches;
  delete window.cookieStore;
  delete Navigator.prototype.serviceWorker;

  // Once the parser has moved on, a write would wipe the frame, or be dropped. It is appended instead.
  const write = document.write.bind(document);
  const inserted = new WeakSet();
  let pending = "";
  const append = () => {
    const fragment = document.createRange().createContextualFragment(pending);
    pending = "";
    for (const script of fragment.querySelectorAll("script")) {
      script.async = false;
      inserted.add(script);
    }
    document.body.append(fragment);
  };
  document.write = (...texts) => {
    const script = document.currentScript;
    const isInParser = document.readyState === "loading" && script && !(script.src && script.async);
    if (isInParser && !inserted.has(script)) return write(...texts);
    if (!pending) queueMicrotask(append);
    pending += texts.join("");
  };
  document.writeln = (...texts) => document.write(...texts, "\n");
  document.open = () => document;
}
