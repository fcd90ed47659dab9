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

// Gives the answer's text. It tries until the server answers or refuses, or until the signal aborts.
// `body` is a function, so that each try says what is true by then.
const send = async (url, body, signal) => {
  for (let pause = 500; !signal?.aborted; pause = Math.min(pause * 2, 8000)) {
    const options = body && { method: "POST", body: JSON.stringify(body()) };
    let answer, text;
    try {
      answer = await fetch(url, {
        credentials: "omit", keepalive: true, signal: AbortSignal.timeout(4000 + pause), ...options,
      });
      text = await answer.text();
      if (answer.ok) return text;
    } catch {}
    if (answer?.status >= 400 && answer.status < 429) throw Error(text);
    // Readers must not all come back at once. One who leaves makes a last try.
    await new Promise((done) => {
      setTimeout(done, pause * (Math.random() + 0.5));
      addEventListener("pagehide", done, { once: true });
    });
  }
};
