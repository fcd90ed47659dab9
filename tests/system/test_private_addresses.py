"""An address that only requests or logs have shown is neither stored nor fetched until it proves public."""

import sqlite3
import tarfile
import time
import zipfile
import zlib
from contextlib import closing

from core.common.ids import page_id
from tests.support import BROWSER, FIXTURES, until
from tests.support.daemon import Daemon, new_address
from tests.support.magazine import PATHS, article, magazine, subject_campaigns

PRIVATE = ["/account?id=someone@reader.example", "/unsubscribe?id=48151623", "/reset-password/k3yq9zw7"]
SECRETS = ["someone", "48151623", "k3yq9zw7", "quixotic"]
PHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148"
SCANNER = "Mozilla/5.0 (compatible; LinkScanner/2.0; +https://mail.example/bot)"
SKY = article("Tonight", "Point the telescope at the moon, then at the planets and stars.")

# An address, a user agent and a visitor id for each time that one person, or their mail server, opens a link.
ONE_PERSON = [
    *(("192.0.2.1", f"{BROWSER} r{n}", f"id-{n}") for n in range(4)),
    *((f"2001:db8:0:1::{n}", PHONE, None) for n in range(1, 5)),
    *((f"203.0.113.{n}", BROWSER, "id-0") for n in range(1, 5)),
    *((f"198.51.100.{n}", SCANNER, None) for n in range(1, 5)),
]


def log(*views, at=1e9):
    stamp = time.strftime("%F %T", time.gmtime(at))
    lines = (
        f"{stamp} {address} {uid or '-'} GET {path} 200 {agent.replace(' ', '+')}\n"
        for path, address, agent, uid in views
    )
    return "#Fields: date time c-ip uid cs-method cs-uri sc-status cs(User-Agent)\n" + "".join(lines)


def readers(path, count):
    return [(path, new_address(), BROWSER, None) for _ in range(count)]


def secrets_in(daemon, folder):
    """In the home's files, a backup and the exports."""
    daemon.json("backup", folder / "backup.zip")
    with zipfile.ZipFile(folder / "backup.zip") as backup:
        written = [backup.read(name) for name in backup.namelist()]
    written += [daemon.run("export", kind).stdout.encode() for kind in ("pages", "ads")]
    written.append(daemon.stored_bytes())
    return {secret for secret in SECRETS for data in written if secret.encode() in data}


def is_crawled(daemon, path):
    return daemon.api.post("explain", url=daemon.site + path)["crawled"]


def test_only_an_address_with_unrelated_readers_is_stored_and_fetched(tmp_path):
    with magazine() as site, Daemon(tmp_path / "home", site.url, options=("--workers", 2)) as daemon:
        daemon.apply(*subject_campaigns())
        daemon.learn()
        site["/new"], site["/archived"] = SKY, article("Bread", "Bake the dough with flour and butter.")
        views = [("/orders/quixotic", *each) for each in ONE_PERSON]
        views += [view for path in PRIVATE for view in readers(path, 4)]
        for path, address, agent, visitor in views:
            who = {"visitor": visitor} if visitor else {}
            daemon.decide(path, {"User-Agent": agent}, address, **who)
        for path in PRIVATE:
            daemon.show(path, headers={"Sec-GPC": "1"}, title="Your account")
        imported = daemon.run("import", "-", stdin=log(*views, *readers("/archived", 2), at=time.time() - 60))
        assert imported.returncode == 0, imported.stderr
        daemon.decide("/new")
        daemon.decide("/new")
        daemon.api.get("report")
        daemon.learn()
        assert (site.hits("/new"), site.hits("/archived")) == (0, 0)

        daemon.decide("/new", {"Sec-GPC": "1"})
        daemon.decide("/archived")  # the tag's reader adds to the log's
        until(lambda: is_crawled(daemon, "/new") and is_crawled(daemon, "/archived"), 10)
        until(lambda: daemon.ad("/new")["campaign"] == "astronomy", 10)
        assert [seen.path for seen in site.requests if any(secret in seen.path for secret in SECRETS)] == []
        assert secrets_in(daemon, tmp_path) == set()


def test_a_log_that_came_before_any_site_gets_its_pages_from_the_crawl(tmp_path, site):
    visits = [
        (path, f"192.0.2.{n}", BROWSER, None)
        for n, subject in enumerate(["music", "music", "cooking", "cooking"])
        for path in PATHS[subject][:3]
    ]
    daemon = Daemon(tmp_path)
    with daemon:
        assert daemon.run("import", "-", stdin=log(*visits)).returncode == 0
    daemon.site = site.url
    with daemon:
        daemon.learn()
        assert daemon.api.get("inspect", agent="P2")["sessions"] == 4
        exported = daemon.run("export", "pages").stdout
        assert [exported.count(f"{path} ") for path, *_ in visits] == [2] * len(visits)
        assert daemon.api.get("inspect", agent="W1")["urls"]["alias"] == 6


def test_a_released_home_is_rid_of_the_private_pages_that_it_fetched(tmp_path):
    daemon = Daemon(tmp_path / "home")
    with tarfile.open(FIXTURES / "releases/2119e19/home.tar.xz") as archive:
        archive.extractall(daemon.home.path)
    body = article("Hello someone", "Your quixotic settings")
    with closing(sqlite3.connect(daemon.home.path / "central.db")) as old, old:
        old.execute("PRAGMA secure_delete=ON")
        [(document,)] = old.execute("SELECT max(document) FROM documents")
        [(held,)] = old.execute("SELECT count(*) FROM pages WHERE state = 'held' AND site IS NOT NULL")
        [(home, host, site)] = old.execute("SELECT min(url), host, site FROM pages WHERE source = 'site'")
        # The last one came from a log, and had a link to itself.
        for path, source in zip(
            ["/orders/quixotic", *PRIVATE], ["request", "request", "log", "site"], strict=True
        ):
            url = home.rstrip("/") + path
            old.execute(
                "INSERT INTO pages VALUES (?, ?, ?, ?, 0, 'held', ?, 0, 0, 0, 0, 0, 0, '', '', '', 1, NULL)",
                (page_id(url), url, host, source, site),
            )
            old.execute(
                "INSERT INTO documents VALUES (NULL, ?, ?, 1, 1, NULL, 'Hello someone', 0, 3, 0, ?)",
                (page_id(url), url, document),
            )
            old.execute(
                "INSERT INTO fetches VALUES (NULL, ?, ?, 1, 'text/html', ?, NULL)",
                (page_id(url), url, zlib.compress(body.encode())),
            )
    with daemon:
        assert [daemon.api.get("inspect", agent=agent)["pages"] for agent in ("W1", "W2")] == [held, held]
        assert secrets_in(daemon, tmp_path) == set()
