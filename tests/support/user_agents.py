"""User agents of programs and of readers."""

_ENGINE = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
_CHROME = f"Mozilla/5.0 (X11; Linux x86_64) {_ENGINE}"

BOTS = [
    *("node", "k6", "Google-Agent", "NewRelicSynthetics", "Checkly", "Perplexity-User", "curl/8.9.1"),
    "k6/1.2.0 (https://k6.io/)",
    "Grafana k6/1.2.0",
    "Checkly/1.0 (https://www.checklyhq.com)",
    "some-new-script/0.3",
    f"{_CHROME} Checkly/1.0",
    f"{_CHROME} Catchpoint",
    f"{_CHROME} Uptrends",
    "Mozilla/5.0 (Windows NT 10.0; Microsoft Windows 10.0.19045; en-US) PowerShell/7.4.1",
    f"{_CHROME} NewRelicSynthetics/1.0",
    f"{_CHROME} (compatible; Google-Agent)",
    f"{_CHROME} Perplexity-User/1.0",
    f"{_CHROME} (+https://watcher.example/about)",
    f"{_CHROME} (ops@watcher.example)",
    _CHROME.replace("Chrome/", "HeadlessChrome/"),
    "Mozilla/5.0 (compatible; Unheard-Of/1.0)",
]
READERS = [
    _CHROME,
    f"Mozilla/5.0 (Linux; Android 13; Chatbot Phone 5) {_ENGINE}",
    f"Mozilla/5.0 (Linux; Android 14; Pixel 8; wv) {_ENGINE} [FB_IAB/FB4A;FBAV/480.0.0.1;]",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 GSA/340.0",
    "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0)",
    "Opera/9.80 (J2ME/MIDP; Opera Mini/9.80; U; en) Presto/2.5.25",
    "Lynx/2.9.0 libwww-FM/2.14",
    "Gazette/4.2 (Linux; U; Android 14; en_GB; Cronet/130.0.1.2)",
    "Gazette/4.2 iOS/18.1 (https://gazette.example)",
]
