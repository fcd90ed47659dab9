// Calls to the ad server.

const script = document.currentScript;
const server = script.src.replace(/\/tag\.js.*/, "");
const { warn } = console;

// How long a slot that has something else to show waits for the server.
const PATIENCE_MS = 2500;

// A content security policy has no say over a constructed style sheet.
const addStyle = (text) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(text);
  document.adoptedStyleSheets.push(sheet);
};

// Code that only some pages need. Gives nothing if it doesn't come in time.
const modules = {};
const loadModule = (name) =>
  (modules[name] ||= new Promise((done) => {
    setTimeout(done, PATIENCE_MS);
    import(`${server}/v1/tag/${name}.js`).then((module) => {
      if (module.style) addStyle(module.style);
      done((modules[name] = module.default));
    }, () => done());
  }));

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// It ends early if the reader leaves, so that what was waiting still goes.
const wait = (ms) =>
  new Promise((done) => {
    setTimeout(done, ms);
    addEventListener("pagehide", done, { once: true });
  });

// One try, which outlives the page.
const post = (name, body, signal) =>
  fetch(`${server}/v1/${name}`, { method: "POST", credentials: "omit", keepalive: true, body: JSON.stringify(body), signal });

// Gives the answer's text. It tries until the server answers or refuses, or until the signal aborts.
// `body` is a function, so that each try says what is true by then.
const send = async (name, body, signal) => {
  for (let pause = 500; !signal?.aborted; pause = Math.min(pause * 2, 8000)) {
    const said = body();
    let answer, text;
    try {
      answer = await post(name, said, AbortSignal.timeout(4000 + pause));
      text = await answer.text();
      if (answer.ok) return text;
    } catch {}
    if (answer?.status >= 400 && answer.status < 429) throw Error(text);
    // Readers must not all come back at once.
    await wait(pause * (Math.random() + 0.5));
  }
};

// Links that are due within a moment share a call, which takes 20. Resolves when the server has answered it.
const due = [];
let sent;
const count = (link) => {
  if (due.push(link) % 20 === 1) {
    sent = wait(50).then(() => {
      const links = due.splice(0, 20);
      return send("impressions", () => ({ links }));
    });
  }
  return sent;
};
