"""Agent R: validates, versions and publishes the rules, and plans their delivery."""

import time
from collections.abc import Iterable, Set
from itertools import chain
from typing import Any

from msgspec.structs import replace

from agents.rule_manager import life
from agents.rule_manager.planning import Planning
from agents.runtime import calls
from agents.runtime.agent import Agent
from agents.runtime.calls import (
    ApplyRules,
    ArchiveCampaign,
    Authored,
    Call,
    EndCampaign,
    PauseCampaign,
    RollBack,
    RuleChange,
    SaveRecord,
    Undo,
)
from agents.runtime.messages import News
from agents.runtime.workbooks import open_file
from core.campaigns import changes, identity, ownership, undo
from core.campaigns.creatives import image_cautions
from core.campaigns.limits import Limits
from core.campaigns.macros import without_macros
from core.campaigns.ownership import Past
from core.campaigns.rules import Campaign, Rules, RulesFile
from core.campaigns.rules_file import is_table, read_rules
from core.campaigns.rules_sheet import Currencies
from core.campaigns.terms import DEFAULT_CURRENCY
from core.common.errors import UserError
from core.common.forms import Misplaced, Mistake, Mistakes, choices, fill
from core.content.space import ConceptSpace
from core.planning.cautions import cautions, names_places, place_cautions, placement_cautions
from core.reporting.tallies import quarter_of
from storage.billing import advertisers, billing_terms, ledger, months
from storage.campaigns import images, media, rules
from storage.content import pages
from storage.db.database import Connection
from storage.models.concepts import CONTENT
from storage.models.plan import PLAN
from storage.reporting import experiments, rollups, tallies, traffic

_WITHDRAWN = (
    "it was live, and as a draft it is no longer served or planned. What it has delivered stays billed."
)


class RuleManager(Agent):
    name = "R"
    job = "Validates, versions and publishes rules; plans delivery"

    def prepare(self) -> None:
        with self.database.read() as connection:
            self._current = rules.latest(connection)
        self._planning = Planning(self.database, self.settings)
        self._settled: int | None = None  # the quarter of an hour
        self._closed_since: dict[tuple[str, float | None], float] = {}  # by the monotonic clock
        if self._current.rules.campaigns and self._current.rules.currency != self.settings.billing.currency:
            self._adopt_currency()

    def work(self) -> bool:
        now = time.time()
        if self._settled is None:  # the settings may have changed
            self._publish(self._current, now)
        if self._settled != quarter_of(now):  # every time zone's days begin on one
            self._settle_months(now)
            self._settled = quarter_of(now)
        self._plan()
        return False

    def catch_up(self) -> None:
        self.work()
        self._plan(afresh=True)

    def _plan(self, *, afresh: bool = False) -> None:
        if self._planning.keep_up(self._current.rules, afresh=afresh):
            self.announce(News.RULES)

    def answer(self, call: Call) -> object:
        return self._make(call.change, call.author) if isinstance(call, Authored) else super().answer(call)

    def _make(self, call: RuleChange, author: str) -> calls.SaveResult:
        current = self._current.rules
        match call:
            case ApplyRules():
                opened, notes = open_file(call.name, call.data, call.columns, fill_merged=True), list[str]()
                kept = {each.id: each.currency for each in current.campaigns if each.currency}
                is_open = is_table(opened) and self._currency_is_open()
                currencies = Currencies(self.settings.billing.currency, kept, is_open)
                file = read_rules(call.name, call.data, currencies, opened=opened, notes=notes)
                new = changes.merged(current, file, prune=call.prune)
                media.check(self.database, new.campaigns, call.name)
                new, listed = self._pin_topics(new, call.name), changes.by_id(file, "advertisers").keys()
                changed = self._change(new, f"apply {call.name}", author, dry_run=call.dry_run, listed=listed)
                return replace(changed, warnings=notes + changed.warnings)
            case SaveRecord():
                try:
                    return self._save(call, author)
                except Mistakes as mistakes:
                    return mistakes.found
                except Misplaced as error:
                    return [error.mistake]
            case RollBack(version=number, previewed_from=previewed):
                with self.database.read() as connection:
                    old = rules.find(connection, number) if 0 < number <= self._current.number else None
                if old is None:
                    raise UserError(f"There is no version {number}. Run: smarttarget rules history")
                new = replace(old, paused=current.paused, ended=current.ended)
                if previewed not in (None, self._current.number) and changes.summary(current, new):
                    raise UserError(
                        f"The rules have changed since the preview, from version {previewed} to "
                        f"{self._current.number}. Nothing was rolled back. Open the preview again."
                    )
                return self._change(new, f"rollback to {number}", author)
            case PauseCampaign(campaign=id, paused=pausing):
                self._require(id)
                if id in current.ended and not pausing:
                    raise UserError(
                        f"The campaign {id!r} was ended for good. To run it again, give it a new id."
                    )
                paused = current.paused | {id} if pausing else current.paused - {id}
                return self._change(
                    replace(current, paused=paused), f"{'pause' if pausing else 'resume'} {id}", author
                )
            case EndCampaign(campaign=id):
                self._require(id)
                new = replace(current, paused=current.paused | {id}, ended=current.ended | {id})
                return self._change(new, f"end {id}", author)
            case ArchiveCampaign(campaign=id, archived=archiving):
                new = self._without(id) if archiving else self._with_archived(id)
                return self._change(new, f"{'archive' if archiving else 'unarchive'} {id}", author)
            case calls.RemovePlacement(placement=id):
                others = tuple(each for each in current.placements if each.id.lower() != id.lower())
                return self._change(replace(current, placements=others), f"remove placement {id}", author)
            case Undo(version=number):
                return self._change(self._undone(number), undo.action(number), author, dry_run=call.dry_run)
            case calls.LaunchCampaign():
                return self._change(self._after(call), f"launch {call.campaign}", author)
            case calls.CopyCampaign():
                return self._change(self._after(call), f"copy {call.campaign}", author)
            case calls.BookMakeGood():
                return self._change(self._after(call), f"make-good {call.campaign}", author)

    def _require(self, id: str) -> Campaign:
        known = {campaign.id: campaign for campaign in self._current.rules.campaigns}
        if id not in known:
            raise UserError(f"There is no campaign {id!r}. {choices(id, list(known)) if known else ''}")
        return known[id]

    def _after(self, step: life.Step) -> Rules:
        current, campaign = self._current.rules, self._require(step.campaign)
        with self.database.read() as connection:
            made = life.after(
                connection, step, campaign, current, self.settings.billing.timezone, time.time()
            )
        return changes.merged(current, RulesFile(campaigns=(made,)), prune=False)

    def _without(self, id: str) -> Rules:
        current = self._current.rules
        with self.database.read() as connection:
            if id not in rules.last_times(connection, "archived"):
                self._require(id)
        others = tuple(campaign for campaign in current.campaigns if campaign.id != id)
        return self._pin_topics(replace(current, campaigns=others), id)

    def _with_archived(self, id: str) -> Rules:
        current = self._current.rules
        with self.database.read() as connection:
            last = rules.before_archiving(connection, id)
        if last is None or any(campaign.id == id for campaign in current.campaigns):
            self._require(id)
            return current
        file = RulesFile(campaigns=tuple(campaign for campaign in last.campaigns if campaign.id == id))
        new = changes.merged(current, file, prune=False)
        return self._pin_topics(replace(new, topic_words=last.topic_words | new.topic_words), id)

    def _undone(self, number: int) -> Rules:
        if not 0 < number <= self._current.number:
            raise UserError(f"There is no version {number}. Run: smarttarget rules history")
        with self.database.read() as connection:

            def around(version: int) -> tuple[Rules, Rules]:
                old, new = (rules.find(connection, n) or Rules() for n in (version - 1, version))
                return old, new

            history = {each["version"]: each for each in rules.history(connection)}
            named = {n: set(chain(*each["changes"].values())) for n, each in history.items()}
            since = undo.still_standing({n: each["action"] for n, each in history.items() if n > number})
            later = ((n, *around(n)) for n in since if named[n] & named[number])
            try:
                new = undo.undone(*around(number), self._current.rules, later)
            except UserError as error:
                raise UserError(f"Version {number} can't be undone: {error}") from None
        return self._pin_topics(new, undo.action(number))

    def _save(self, call: SaveRecord, author: str) -> calls.SaveResult:
        (number, current), record = self._current, fill(changes.PARTS[call.part], call.written)
        with self.database.read() as connection:
            base = rules.find(connection, min(max(call.edited_from, 0), number)) or Rules()
        if changes.overwrites(base, current, call.part, record):
            return number
        file, name = changes.file_of(call.part, record), getattr(record, "id", call.part)
        new = changes.merged(current, file, prune=False)
        media.check(self.database, file.campaigns or (), name)
        return self._change(self._pin_topics(new, name), f"save {name}", author)

    def _pin_topics(self, new: Rules, file: str) -> Rules:
        """Note the words behind each topic id, so that a rule outlives the clustering that it names."""
        named = {
            t: c for c in new.campaigns for t in (*c.target.topics, *c.target.exclude.topics) if t.isdigit()
        }
        if not named:
            return replace(new, topic_words={})
        content = CONTENT.load(self.database)
        space = content.value.space if content else ConceptSpace.empty()
        words = {str(topic.id): " ".join(topic.keywords) for topic in space.topics} | new.topic_words
        for id in named.keys() - words.keys():
            place = ("target",) if id in named[id].target.topics else ("target", "exclude")
            raise Misplaced(
                f"{file}: campaign {named[id].id}: there is no topic {id}. Run: smarttarget topics",
                Mistake((*place, "topics"), f"there is no topic {id}."),
            )
        return replace(new, topic_words={id: words[id] for id in named})

    def _pasts(self, campaigns: Iterable[Campaign]) -> dict[str, Past]:
        ids, current = {c.id for c in campaigns}, {c.id: c for c in self._current.rules.campaigns}
        with self.database.read() as connection:
            archived = rules.last_archived(connection, ids - current.keys())
            delivered = ledger.deliveries(connection, ids)

        def past(id: str) -> Past:
            served = delivered.get(id, ())
            return Past(
                current.get(id) or archived.get(id),
                id not in current,
                frozenset(terms.advertiser for terms in served),
                frozenset(terms.currency for terms in served if terms.price or terms.tracks_conversions),
            )

        return {id: past(id) for id in ids}

    def _has_served(self) -> bool:
        with self.database.read() as connection:
            return bool(tallies.LOG.end(connection) or rollups.totals(connection, [])[()]["served"])

    def _currency_is_open(self) -> bool:
        """Until the first ad is served, the default is nobody's choice."""
        return self.settings.billing.currency == DEFAULT_CURRENCY and not self._has_served()

    def _adopt_currency(self) -> None:
        """Campaigns keep the currency of their amounts, unless the site has yet to serve its first ad."""
        current, currency = self._current.rules, self.settings.billing.currency
        has_served, pasts = self._has_served(), self._pasts(current.campaigns)

        def adopted(campaign: Campaign) -> Campaign:
            keeps = pasts[campaign.id].currencies or (has_served and ownership.deals_in_money(campaign))
            return replace(campaign, currency=None if keeps else currency)

        campaigns = map(adopted, current.campaigns)
        self._change(replace(current, campaigns=tuple(campaigns)), f"currency {currency}", "settings")

    def _reconcile(self, new: Rules, listed: Set[str]) -> tuple[Rules, list[str]]:
        """Hold each added or changed campaign against its id's past. Also what to tell its author."""
        currency, current = self.settings.billing.currency, {c.id: c for c in self._current.rules.campaigns}
        pasts = self._pasts(c for c in new.campaigns if c != current.get(c.id))
        with self.database.read() as connection:
            dealings = identity.Dealings(advertisers.billed(connection), advertisers.with_access(connection))
        new, notes = identity.identified(self._current.rules, new, pasts, dealings, listed)
        campaigns, paused = [], set(new.paused)
        for campaign in new.campaigns:
            if campaign != current.get(campaign.id) and (past := pasts.get(campaign.id)):
                ownership.check_advertiser(campaign, past)
                named = campaign.currency or currency
                allowed = named if named != currency and self._currency_is_open() else currency
                campaign = ownership.with_currency(campaign, past, allowed)
                notes += [f"{campaign.id}: {text}." for text in ownership.notes(campaign, past, currency)]
                if campaign.draft and past.campaign and not past.campaign.draft and not past.archived:
                    notes.append(f"{campaign.id}: {_WITHDRAWN}")
                if ownership.passed_on(campaign, past):
                    paused.discard(campaign.id)
                elif campaign.id in new.ended:
                    notes.append(f"{campaign.id}: it was ended for good. To run it again, give it a new id.")
            campaigns.append(campaign)
        new = replace(new, paused=frozenset(paused), ended=new.ended & paused)
        return replace(new, currency=currency, campaigns=tuple(campaigns)), notes

    def _change(
        self, new: Rules, action: str, author: str, *, dry_run: bool = False, listed: Set[str] = frozenset()
    ) -> calls.RulesChanged:
        number, old = self._current
        new, notes = self._reconcile(new, listed)
        summary = changes.summary(old, new)
        if summary and not dry_run:
            new = changes.following(old, new, number + 1)
            self._publish(rules.Version(number + 1, new), time.time(), rules.Change(author, action, summary))
        touched = {*summary.get("added", ()), *summary.get("changed", ()), *summary.get("launched", ())}
        if (
            touched or "archived" in summary or new.ended != old.ended
        ) and not dry_run:  # a pause must not wait for this
            self._plan(afresh=True)
        campaigns = [campaign for campaign in new.campaigns if campaign.id in touched]
        pixels = images.pixels(self.database, campaigns)
        with self.database.read() as connection:
            is_local = any(map(names_places, campaigns))
            kinds, places = (traffic.kinds(connection), traffic.places(connection)) if is_local else ({}, {})
        for campaign in campaigns:
            found = chain(
                cautions(campaign, self.settings, time.time()),
                place_cautions(campaign, kinds, places),
                image_cautions(campaign, pixels),
            )
            notes += [f"{campaign.id}: {text}." for text in found]
        for placement in (each for each in new.placements if f"placement {each.id.lower()}" in touched):
            notes += [f"{placement.id}: {text}." for text in placement_cautions(placement, self.settings)]
        notes += self._planning.warnings(new, {c.id for c in campaigns if not c.draft})
        diff, ads = changes.diff(old, new) if dry_run else "", sum(len(c.ads) for c in new.campaigns)
        return calls.RulesChanged(
            notes, self._current.number, summary, dry_run, diff, len(new.campaigns), ads
        )

    def _publish(self, version: rules.Version, now: float, change: rules.Change | None = None) -> None:
        """Store, in one commit, a version and all that follows from it and the settings."""
        billing, campaigns, scope = self.settings.billing, version.rules.live, self.settings.scope()
        limits = {campaign.id: Limits.of(campaign, billing.timezone) for campaign in campaigns}
        served_under = [campaign.terms(ad) for campaign in campaigns for ad in campaign.ads]
        landing = {url for terms in served_under if (url := scope.landing_url(without_macros(terms.url)))}
        with self.database.write() as connection:
            if change:
                rules.add(connection, version, change, now)
                experiments.follow(connection, version.rules, now)
            billing_terms.add(connection, served_under)
            ledger.set_limits(connection, limits)
            pages.want_landing(connection, landing, now)
        self._current = version
        self.announce(News.RULES, News.WANTED)

    def _settle_months(self, now: float) -> None:
        with self.database.read() as connection:
            due = months.are_due(connection, now, self.settings.billing.timezone)
            closings = [(c.month, c.closed_at) for c in months.closings(connection).values() if not c.final]
        running_s = time.monotonic()
        self._closed_since = {each: self._closed_since.get(each, running_s) for each in closings}
        ripe = [m for (m, _), since in self._closed_since.items() if running_s - since > months.FINAL_AFTER_S]
        if due or ripe:
            with self.database.write() as connection:
                months.settle(connection, now, self.settings.billing)
                for month in ripe:
                    months.make_final(connection, month)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        number, current = rules.latest(connection)
        return {
            "version": number,
            "policy": current.targeting.policy,
            "campaigns": len(current.campaigns),
            "ads": sum(len(campaign.ads) for campaign in current.campaigns),
            "paused_campaigns": sorted(current.paused - current.ended),
            "ended_campaigns": sorted(current.ended),
            "paced_campaigns": sorted(c.id for c in current.live if c.paced),
            "planned_at": PLAN.stored_at(connection),
        }
