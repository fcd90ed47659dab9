// Calls to the ad server.

const script = document.currentScript;
const server = script.src.replace(/\/tag\.js.*/, "");
const { warn } = console;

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
