"""A whole account as a rules file.

Revive's zones, rules and caps belong to each banner, and ours to a campaign. So banners that differ become
campaigns of their own, unless they share a goal, a cap or a price by time: dividing those would change the
deal. Such a campaign keeps its main banners, and is a draft.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import to_builtins
from msgspec.structs import replace

from core.campaigns.advertisers import Advertiser
from core.campaigns.placements import Channel, Placement
from core.campaigns.rules import Ad, Campaign, RulesFile
from core.campaigns.schedule import day_at
from core.common.forms import Mistakes, fill
from core.common.mail_addresses import is_mail_address
from core.revive import account as revive
from core.revive import terms
from core.revive.account import Delivered, NoEquivalent
from core.revive.banners import ReadImage, StoreImage, ad_of, one_line, size_of
from core.revive.delivery_rules import Clause, RuleReader

_CHANNELS: dict[int, Channel] = {0: "web", 3: "web", 4: "email"}  # by a zone's type: banner, text and e-mail
_OTHER_ZONES = {1: "an interstitial", 2: "a pop-up", 6: "an inline video", 7: "an overlay video"}


class Conversion(NamedTuple):
    rules: RulesFile
    problems: list[str]  # what has no equivalent
    notes: list[str]  # what else whoever reviews it should know


@dataclass
class _Part:
    """Banners that one campaign can serve exactly as Revive did."""

    clause: Clause
    caps: dict[str, int]  # a banner that has some stays alone
    zones: dict[int, frozenset[int]] = field(default_factory=dict)  # this and the next are by banner
    ads: dict[int, Ad] = field(default_factory=dict)

    @property
    def all_zones(self) -> frozenset[int]:
        return frozenset[int]().union(*set(self.zones.values()))

    @property
    def is_running(self) -> bool:
        return not all(ad.paused for ad in self.ads.values())


def _name(text: str, fallback: str) -> str:
    return one_line(text)[:200] or fallback


def _placement(zone: revive.Zone) -> Placement:
    size = size_of(zone.width, zone.height)
    id, sizes = f"zone-{zone.zoneid}", (str(size),) if size else ()
    return Placement(id=id, name=_name(zone.zonename, id), channel=_CHANNELS[zone.delivery], sizes=sizes)


def _advertiser(client: revive.Client) -> Advertiser:
    id, email = f"client-{client.clientid}", client.email.strip()
    return Advertiser(
        id=id, name=_name(client.clientname, id), email=email if is_mail_address(email) else None
    )


def _zone_problems(zone: revive.Zone) -> Iterator[str]:
    if zone.delivery not in _CHANNELS:
        yield f"{_OTHER_ZONES.get(zone.delivery, 'this type of')} zone. It is left out"
        return
    if terms.caps_of(zone, []):
        yield "a cap on a whole zone. Each of its campaigns has that cap instead"
    if zone.chain.strip():
        yield "a chain to another zone. Link the campaigns of that zone to this one too, as house ads"
    if zone.prepend.strip() or zone.append.strip():
        yield "markup before or after a zone's ads. Put it into your page"


class _Converter:
    def __init__(self, account: revive.Account, read: ReadImage, store: StoreImage, now: float) -> None:
        self._account, self._read, self._store, self._now = account, read, store, now
        self._clients = {client.clientid: client for client in account.clients}
        self._zones = {zone.zoneid: zone for zone in account.zones}
        self._placements = {
            id: _placement(zone) for id, zone in self._zones.items() if zone.delivery in _CHANNELS
        }
        self._banners = defaultdict(list)
        for banner in account.banners:
            self._banners[banner.campaignid].append(banner)
        self._problems = [
            f"Zone {zone.zoneid} “{zone.zonename}”: {text}."
            for zone in account.zones
            for text in _zone_problems(zone)
        ]
        self._notes: list[str] = []

    def convert(self) -> Conversion:
        owned = (each for each in self._account.campaigns if each.clientid in self._clients)
        campaigns = tuple(made for each in owned for made in self._campaigns(each))
        advertisers = tuple(map(_advertiser, self._account.clients))
        rules = RulesFile(
            advertisers=advertisers, placements=tuple(self._placements.values()), campaigns=campaigns
        )
        return Conversion(rules, self._problems, self._notes)

    def _stay_in_their_zones(self, ads: Mapping[int, Ad], zones: Mapping[int, frozenset[int]]) -> bool:
        """Whether, in one campaign, each ad would fit none of the zones that it was not linked to."""
        every = frozenset[int]().union(*zones.values())
        return not any(
            not (ad.size and sizes) or ad.size in sizes
            for id, ad in ads.items()
            for sizes in (self._placements[zone].sizes for zone in every - zones[id])
        )

    def _add(self, parts: list[_Part], new: _Part) -> None:
        for part in parts:
            if part.clause != new.clause or part.caps or new.caps:
                continue
            ads, zones = part.ads | new.ads, part.zones | new.zones
            if part.all_zones == new.all_zones or self._stay_in_their_zones(ads, zones):
                part.ads, part.zones = ads, zones
                return
        parts.append(new)

    def _parts_of(self, banner: revive.Banner, client: revive.Client, problems: list[str]) -> list[_Part]:
        """One for each alternative of its rules. A banner that could be served nowhere is paused."""
        id, reader = (
            banner.bannerid,
            RuleReader(self._account.rule_sets, self._account.timezones[client.clientid]),
        )
        try:
            ad = ad_of(banner, _advertiser(client).title, self._read, self._store)
        except NoEquivalent as what:
            problems.append(f"{what}. It is left out")
            return []
        clauses, caps = reader.alternatives(self._account.rules.get(id, ())), terms.caps_of(banner, problems)
        problems += reader.problems
        if banner.prepend.strip() or banner.append.strip():
            problems.append("markup before or after it. If that is a pixel, add it under `trackers`")
        if caps and len(clauses) > 1:
            others = " or ".join(_shown(clause.target()) for clause in clauses[1:])
            problems.append(f"a cap over alternatives. It no longer runs with the target {others}")
            del clauses[1:]
        linked = frozenset(self._account.links.get(id, ())) & self._zones.keys()
        problems += [f"its link to zone {zone}" for zone in sorted(linked - self._placements.keys())]
        zones = frozenset(linked & self._placements.keys())
        if not (zones and clauses):
            return [_Part(Clause(), {}, {id: frozenset()}, {id: replace(ad, paused=True)})]
        return [_Part(clause, caps, {id: zones}, {id: ad}) for clause in clauses]

    def _parts(self, campaign: revive.Campaign, problems: list[str]) -> list[_Part]:
        parts: list[_Part] = []
        for banner in self._banners[campaign.campaignid]:
            found: list[str] = []
            for part in self._parts_of(banner, self._clients[campaign.clientid], found):
                self._add(parts, part)
            problems += [f"banner {banner.bannerid} “{banner.description}”: {text}" for text in found]
        return sorted(parts, key=lambda part: (not part.is_running, -self._delivered(*part.ads).impressions))

    def _delivered(self, *banners: int) -> Delivered:
        each = [Delivered(), *(self._account.delivered.get(id, Delivered()) for id in banners)]
        return Delivered(*map(sum, zip(*each, strict=True)))

    def _zone_caps(self, part: _Part) -> dict[str, int]:
        return terms.strictest(terms.caps_of(self._zones[zone], []) for zone in part.all_zones)

    def _folded(self, parts: list[_Part], problems: list[str], *, shares_a_limit: bool) -> list[_Part]:
        """Those that may stand alone. The others' ads join the first, paused."""
        main, *others = parts or [_Part(Clause(), {})]
        shares_a_limit |= sum(bool(self._zone_caps(part)) for part in parts) > 1
        alone = [part for part in others if part.all_zones and not shares_a_limit]
        for part in (part for part in others if part not in alone):
            if part.is_running:
                ads = ", ".join(ad.id for ad in part.ads.values())
                problems.append(
                    f"banners that share a goal, cap or fee, and differ in where they run. Ad {ads} also ran "
                    f"with the target {_shown(self._target(part))}. For that, give it a campaign of its own"
                )
            main.ads |= {id: replace(ad, paused=True) for id, ad in part.ads.items() if id not in main.ads}
        return sorted([main, *alone], key=lambda part: min(part.ads, default=0))  # so that ids stay the same

    def _campaigns(self, campaign: revive.Campaign) -> Iterator[Campaign]:
        client, timezone = self._clients[campaign.clientid], self._account.timezones[campaign.clientid]
        title, zone = f"Campaign {campaign.campaignid} “{campaign.campaignname}”", ZoneInfo(timezone)
        problems = ["companion positioning. See `roadblock`"] if campaign.companion else []
        problems += ["one banner of its advertiser on a page"] if client.advertiser_limitation else []
        delivered = self._delivered(*(banner.bannerid for banner in self._banners[campaign.campaignid]))
        common, caps = terms.terms_of(campaign, delivered, zone, problems), terms.caps_of(campaign, problems)
        model = common.get("pricing", {}).get("model")
        shares_a_limit = bool(caps or common["goal"] or common["budget"] or model == "cpt")
        parts = self._folded(self._parts(campaign, problems), problems, shares_a_limit=shares_a_limit)

        stopped = terms.why_stopped(campaign, delivered, zone, day_at(self._now, zone))
        if client.suspended:
            stopped = "was under a suspended manager"
        elif not (stopped or problems or any(part.is_running for part in parts)):
            stopped = "had no banner that could be shown"
        notes = [f"it {stopped} in Revive, so it is a draft"] if stopped else []
        if len(parts) > 1:
            notes.append(f"its banners differ in where they run, so it is {len(parts)} campaigns")
        if model == "cpa" and not stopped:
            notes.append("it bills nothing until its advertiser reports orders here")
        history = f"Revive delivered {delivered.impressions:,} impressions and {delivered.clicks:,} clicks"
        for number, part in enumerate(parts):
            if terms.is_spent(campaign, delivered):
                part.ads = {id: replace(ad, paused=True) for id, ad in part.ads.items()}
            id = f"revive-{campaign.campaignid}" + (f"-{number + 1}" if number else "")
            written = common | {
                "id": id,
                "name": _name(campaign.campaignname, id),
                "advertiser": _advertiser(client).id,
                "notes": "\n".join(filter(None, (campaign.comments, history, *notes, *problems)))[:5000],
                "draft": bool(problems or stopped or not part.is_running),
                "caps": terms.strictest([caps, part.caps, self._zone_caps(part)]),
                "target": self._target(part) | {"timezone": timezone},
                "ads": [to_builtins(_dated(ad, part.clause)) for _, ad in sorted(part.ads.items())],
            }
            try:
                yield fill(Campaign, {key: value for key, value in written.items() if value})
            except Mistakes as mistakes:
                problems.append(f"{str(mistakes.found[0]).rstrip('.')}. It is left out")
        self._problems += [f"{title}: {text}." for text in problems]
        self._notes += [f"{title}: {text}." for text in notes]

    def _target(self, part: _Part) -> dict[str, Any]:
        return {
            "placements": [self._placements[zone].id for zone in sorted(part.all_zones)]
        } | part.clause.target()


def _shown(target: dict[str, Any]) -> str:
    return json.dumps(target, ensure_ascii=False)


def _dated(ad: Ad, clause: Clause) -> Ad:
    first, last = clause.first, clause.last
    return replace(ad, start=first if first > date.min else None, end=last if last < date.max else None)


def convert(account: revive.Account, read: ReadImage, store: StoreImage, now: float) -> Conversion:
    return _Converter(account, read, store, now).convert()
