// Consent. Storage is read only while the page states consent, or when the reader asks to be forgotten.

const KEY = "smarttarget";
const OPTED_OUT = "out";

let consented = script.dataset.consent === "true";

// Browsers can forbid storage. Ads then follow the page alone.
const attempt = (action) => {
  try {
    return action();
  } catch {}
};

const isAllowed = () => consented && !navigator.globalPrivacyControl;
const readStored = () => attempt(() => localStorage.getItem(KEY));
const store = (value) => attempt(() => localStorage.setItem(KEY, value));
const optedOut = () => isAllowed() && readStored() === OPTED_OUT;

// Never held in memory, so that a withdrawal in one tab holds in the others.
const visitorId = () => (isAllowed() && !optedOut() && readStored()) || undefined;

const enrol = () => {
  if (isAllowed() && !readStored()) store(randomId());
  if (page?.asked) request(page);
};

const eraseProfile = (visitor) => send(`${server}/v1/forget`, () => ({ visitor })).catch(warn);

const erase = () => {
  const id = readStored();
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
  } else if (readStored() === OPTED_OUT) {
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
