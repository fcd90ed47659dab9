// Plays the ad at a VAST address with Dailymotion's client, as far as a given share, and prints what it read.
// Arguments: the address, the share, and a JSON object of headers.
const [address, share, headers] = process.argv.slice(2);
const pending = [];
const plainFetch = fetch;
globalThis.fetch = (url, options) => plainFetch(url, { ...options, headers: JSON.parse(headers) });
const { VASTClient, VASTTracker } = require("@dailymotion/vast-client");

async function play() {
  const client = new VASTClient();
  const [ad] = (await client.get(address)).ads;
  if (!ad) return null;
  globalThis.window = {};
  globalThis.Image = class {
    set src(url) {
      pending.push(fetch(url));
    }
  };
  const [creative] = ad.creatives;
  const tracker = new VASTTracker(client, ad, creative);
  const events = [];
  for (const name of ["start", "firstQuartile", "midpoint", "thirdQuartile", "complete"]) {
    tracker.on(name, () => events.push(name));
  }
  tracker.on("clickthrough", (url) => pending.push(fetch(url, { redirect: "manual" })));
  tracker.trackImpression();
  for (let second = 0.5; second <= creative.duration * share; second += 0.5) tracker.setProgress(second);
  if (Number(share) === 1) {
    tracker.complete();
    await Promise.all(pending);
    tracker.click();
  }
  const landing = (await Promise.all(pending)).at(-1).headers.get("Location");
  return { title: ad.title, duration: creative.duration, file: creative.mediaFiles[0], events, landing };
}

play().then((played) => console.log(JSON.stringify(played)));
