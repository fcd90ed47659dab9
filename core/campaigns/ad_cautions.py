"""Macros that will not do what an ad's author expects."""

from collections.abc import Iterator

from core.campaigns.macros import unknown
from core.campaigns.rules import Campaign

_NAMED = 5


def macro_cautions(campaign: Campaign) -> Iterator[str]:
    for ad in campaign.ads:
        for_player = bool(ad.video or ad.audio)
        found = [*unknown(ad.url), *unknown(ad.html or "")]
        found += [
            name for _, address in ad.trackers.all() for name in unknown(address, for_player=for_player)
        ]
        if names := list(dict.fromkeys(found)):
            listed = ", ".join(names[:_NAMED]) + (" and more" if names[_NAMED:] else "")
            yield f"ad {ad.id} has macros that are not known, and go out as they are: {listed}"
