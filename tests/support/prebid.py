"""The real Prebid.js, from the chunks that its npm package has built already, and a bidder on the site."""

import json
from pathlib import Path

import pytest

CHUNKS = Path(__file__).parents[1] / "node_modules/prebid.js/dist/chunks"

_SETUP = """<script async src="/prebid.js"></script><script>
((window.pbjs ||= {}).que ||= []).push(() => {
  pbjs.registerBidAdapter(null, "local", {
    code: "local",
    isBidRequestValid: () => true,
    buildRequests: (asked) => ({ method: "GET", url: `${location.origin}/bids`, asked }),
    interpretResponse: ({ body: { currency, prices } }, { asked }) => asked.map(({ bidId, adUnitCode }) => ({
      requestId: bidId, cpm: prices[adUnitCode], currency, ad: `Bid of ${prices[adUnitCode]}`,
      width: 300, height: 250, creativeId: "1", netRevenue: true, ttl: 300,
    })),
  });
  const unit = { mediaTypes: { banner: { sizes: [[300, 250]] } }, bids: [{ bidder: "local", params: {} }] };
  pbjs.addAdUnits(CODES.map((code) => ({ code, ...unit })));
  pbjs.requestBids({});
});
</script>"""


@pytest.fixture(scope="module")
def prebid_script():
    if not CHUNKS.exists():
        pytest.skip("Prebid.js is not installed. Run: make tests/node_modules")
    needs = json.loads((CHUNKS / "dependencies.json").read_text())
    names = [name for module in ("prebid-core.js", "currency.js") for name in (*needs[module], module)]
    chunks = [(CHUNKS / name).read_text() for name in dict.fromkeys(names)]
    return "\n".join([*chunks, "pbjs.processQueue();"])


@pytest.fixture
def bidder(prebid_script, publisher):
    """Sets the bids, by ad unit, and gives the markup that runs an auction for them."""
    site = publisher[0]
    site["/prebid.js"] = prebid_script

    def bid(currency="USD", **prices):
        site["/bids"] = json.dumps({"currency": currency, "prices": prices})
        return _SETUP.replace("CODES", json.dumps(list(prices)))

    return bid
