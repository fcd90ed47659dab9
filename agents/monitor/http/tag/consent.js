// Consent. Storage is left alone until the reader has said something, either way, or asks why they see an ad.

const KEY = "smarttarget";
const PENDING_KEY = "smarttarget-erase"; // ids whose erasure the server has yet to confirm
const OPTED_OUT = "out";

let consented;
// Global Privacy Control and a GPP opt-out outweigh any consent.
let objects = navigator.globalPrivacyControl;

// The consent tools' own strings, for the macros in agencies' tags.
const privacy = {};

// Browsers can forbid storage. Ads then follow the page alone.
const attempt = (action) => {
  try {
    return action();
  } catch {}
};

const readStored = (key = KEY) => attempt(() => localStorage.getItem(key));
const store = (value, key = KEY) =>
  attempt(() => (value ? localStorage.setItem(key, value) : localStorage.removeItem(key)));
const isAllowed = () => consented && !objects;
const optedOut = () => readStored() === OPTED_OUT;

// Never held in memory, so that a withdrawal in one tab holds in the others.
const visitorId = () => (isAllowed() && !optedOut() && readStored()) || undefined;

const pendingIds = () => readStored(PENDING_KEY)?.split(" ") || [];
const otherPending = (id) => pendingIds().filter((other) => other !== id);

const eraseProfile = async (visitor) => {
  store([...otherPending(visitor), visitor].join(" "), PENDING_KEY);
  await send("forget", () => ({ visitor }));
  store(otherPending(visitor).join(" "), PENDING_KEY);
};

// Earlier pages' erasures are taken up once. Resolves when the server has confirmed them all.
let erasures;
const resumeErasures = () => (erasures ||= Promise.all(pendingIds().map(eraseProfile)));

const erase = () => {
  const id = readStored();
  resumeErasures();
  if (id && id !== OPTED_OUT) {
    erasures = Promise.all([erasures, eraseProfile(id)]);
    store();
    sessionStorage.removeItem(KEY);
  }
};

// It waits for the consent tools, which may object.
const enrol = () =>
  ready?.then(() => {
    if (!isAllowed()) return;
    resumeErasures();
    if (!readStored()) store(randomId());
    if (page?.asked) request(page);
  });

const forget = () => {
  consented = false;
  erase();
};

const consent = (given) => {
  if (given === true) {
    consented = true;
    enrol();
  } else if (given === false || consented) forget();
};

const optOut = (out = true) => {
  if (out) {
    erase();
    store(OPTED_OUT);
  } else if (optedOut()) {
    store();
    enrol();
  }
  document.dispatchEvent(new CustomEvent("smarttarget:optout", { detail: out }));
};

// IAB TCF 2. Says whether the tool has finished loading.
const hearTcf = ({ gdprApplies, eventStatus, publisher, purpose, purposeOneTreatment, tcString, addtlConsent }) => {
  Object.assign(privacy, { gdpr: gdprApplies, tcf: tcString, additional_consent: addtlConsent });
  if (gdprApplies !== false && /tcloaded|useractioncomplete/.test(eventStatus)) {
    // The server is the publisher's, and `purpose` is for vendors. A refusal can leave the publisher's list
    // empty, but the string then has a segment for it, whose first letter gives its type.
    const asksForPublisher = Object.keys(publisher?.consents || {})[0] || /\.[YZa-f]/.test(tcString);
    const given = (asksForPublisher ? publisher : purpose)?.consents || {};
    // Store an id (unless the publisher's country has no consent for that), build a profile, choose ads by it.
    consent(!!((given[1] || purposeOneTreatment) && given[3] && given[4]));
  }
  return gdprApplies === false || /tcloaded|cmpuishown|useraction/.test(eventStatus);
};

// IAB GPP 1.1. In each US section, 1 or "Y" is an opt-out.
const hearGpp = ({ pingData }) => {
  Object.assign(privacy, { gpp: pingData?.gppString, gpp_sections: pingData?.applicableSections });
  const sections = JSON.stringify(pingData?.parsedSections);
  objects = navigator.globalPrivacyControl || /OptOut":1|OptOutSale":"Y|Gpc":true/.test(sections);
  objects ? erase() : enrol();
  return pingData?.signalStatus === "ready";
};

// Resolves when each consent tool has answered, or has had its time.
const askConsentTools = () =>
  Promise.all([[window.__tcfapi, hearTcf, 2], [window.__gpp, hearGpp]].map(([tool, hear, ...version]) =>
    tool && new Promise((done) => {
      setTimeout(done, 500);
      tool("addEventListener", ...version, (data, success) => (success && !hear(data)) || done());
    })));
