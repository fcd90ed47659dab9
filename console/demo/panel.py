"""A simulated survey of the magazine's readers. The link between taste and demographics is made up."""

import random
import zlib
from collections import Counter

from console.demo.content import sections

MEMBERS = 600

# Among each section's devotees: the share of women, and the typical age.
_DEVOTEES = {
    "music": (0.5, 22),
    "cycling": (0.12, 33),
    "cooking": (0.85, 43),
    "gardening": (0.85, 60),
    "astronomy": (0.15, 50),
    "photography": (0.5, 38),
}
_AGE_SPREAD = 9
_STRAYS = 0.25  # the chance of reading outside one's favourite section


def files(site_url: str, rng: random.Random) -> dict[str, dict[str, object]]:
    """The panel and its visits, as `audience/import` takes them."""
    panel, visits = ["user,gender,age"], ["user,site,visits"]
    for number in range(MEMBERS):
        user, favourite = f"simulated-{number}", rng.choice(sections())
        women, age = _DEVOTEES[favourite.slug]
        gender = "female" if rng.random() < women else "male"
        panel.append(f"{user},{gender},{max(18, round(rng.gauss(age, _AGE_SPREAD)))}")
        chosen = (
            rng.choice(sections()) if rng.random() < _STRAYS else favourite for _ in range(rng.randint(3, 15))
        )
        read = Counter(rng.choice(section.articles).path for section in chosen)
        visits += (f"{user},{site_url.rstrip('/')}{path},{count}" for path, count in read.items())
    return {
        name: {"name": f"simulated-{name}.csv", "deflated": zlib.compress("\n".join(lines).encode())}
        for name, lines in (("panel", panel), ("visits", visits))
    }
