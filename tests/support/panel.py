"""Generated panels: each site leans toward a gender and an age, and its words hint at that."""

import zlib
from pathlib import Path

import numpy as np

from agents.runtime.calls import Upload
from core.audience.files import read_panel, read_sites, read_visits
from core.audience.panel import assemble, bag_of
from core.common.settings.audience import AudienceSettings
from core.common.tables import File

THEMES = {
    ("female", 0): "homework makeup dance school friends",
    ("male", 0): "homework arcade skateboard school console",
    ("female", 1): "wedding fashion yoga career apartment",
    ("male", 1): "football gym gadgets career apartment",
    ("female", 2): "parenting recipes decorating mortgage family",
    ("male", 2): "barbecue trucks tools mortgage family",
    ("female", 3): "quilting gardening grandchildren pension cruise",
    ("male", 3): "golf fishing grandchildren pension cruise",
}
YEARS = ((13, 18), (18, 35), (35, 50), (50, 85))


def generate(users=300, sites=160, length=15, *, signal=0.5, filler=0, shuffled=False, seed=0):
    """The three files' text. Site n has theme n % 8, and `signal` is the share of visits to one's own."""
    random, themes = np.random.default_rng(seed), list(THEMES)
    kinds = random.choice(8, users, p=[0.06, 0.06, 0.16, 0.16, 0.14, 0.14, 0.14, 0.14])
    popularity = np.cumsum(1 / np.arange(5, sites // 8 + 5))
    visits = ["user,site,visits"]
    for user, kind in enumerate(kinds):
        count = random.integers(length // 2, length * 3 // 2 + 1)
        theme = np.where(random.random(count) < signal, kind, random.integers(8, size=count))
        chosen = np.unique(np.searchsorted(popularity, random.random(count) * popularity[-1]) * 8 + theme)
        counts = random.geometric(0.2, len(chosen))
        visits.append("\n".join(f"u{user},s{s}.example,{n}" for s, n in zip(chosen, counts, strict=True)))
    said = random.permutation(kinds) if shuffled else kinds
    panel = [f"u{u},{themes[k][0]},{random.integers(*YEARS[themes[k][1]])}" for u, k in enumerate(said)]
    texts = []
    for site in range(sites):
        telling = random.choice(THEMES[themes[site % 8]].split(), 3)
        texts.append(
            f"s{site}.example," + " ".join([*telling, *(f"w{n}" for n in random.zipf(1.2, filler) % 20_000)])
        )
    return {
        "panel": "\n".join(["user,gender,age", *panel]),
        "visits": "\n".join(visits),
        "sites": "\n".join(["site,text", *texts]),
    }


def options(files, folder):
    """Write the files, and name them for a command."""
    for name, text in files.items():
        Path(folder, f"{name}.csv").write_text(text, "utf-8")
    return [word for name in files for word in (f"--{name}", str(Path(folder, f"{name}.csv")))]


def uploads(files):
    return {name: Upload(f"{name}.csv", zlib.compress(text.encode())) for name, text in files.items()}


def assembled(files, **settings):
    panel, visits, sites = (File(name, files[name].encode()) for name in ("panel", "visits", "sites"))
    members = read_panel(panel, settings.get("attributes", ()), [])
    bags = {site: bag_of(parts["text"]) for site, parts in read_sites(sites, str).items()}
    return assemble(
        list(members.values()), read_visits(visits, members, []), bags, AudienceSettings(**settings)
    )


def hashed(words):
    """Word vectors that load at once, and mean nothing."""
    return np.array([np.random.default_rng(zlib.crc32(word.encode())).normal(size=24) for word in words])
