"""A campaign being edited.

The form holds texts. Only those that differ from what it first showed are written over the campaign, so
whatever it can't show, or can't show exactly, stays as it was.
"""

import copy
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from console.dashboard.fields import AD, CAMPAIGN, Field, unix_lines
from console.dashboard.wording import words
from core.campaigns.sequels import id_from
from core.common.forms import Mistake

Written = dict[str, Any]  # as in a rules file
Texts = dict[str, str]  # by field name

ADS_SHOWN = 6

_AD_NUMBER = re.compile(r"ads\.(\d{1,3})\.place", re.ASCII)
_MISSING = re.compile(r"`(\w+)` is missing")
_LABELS, _AD_LABELS = ({each.name: each.full_label for each in fields} for fields in (CAMPAIGN, AD))


def _labelled(problem: str, labels: Mapping[str, str]) -> str:
    """With the keys that it names as the form labels them."""
    return re.sub(r"`([\w.]+)`", lambda key: f"“{labels[key[1]]}”" if key[1] in labels else key[0], problem)


def shown(fields: Iterable[Field], record: Written) -> Texts:
    return {each.name: each.shown(record) for each in fields}


def edited(fields: Iterable[Field], record: Written, texts: Texts) -> Written:
    changed = copy.deepcopy(record)
    for each in fields:
        if texts[each.name] != each.shown(record):
            each.write(texts[each.name], changed)
    return changed


def _carried_over(fields: Iterable[Field], old: Written, texts: Texts, new: Written) -> Texts:
    return {f.name: f.shown(new) if texts[f.name] == f.shown(old) else texts[f.name] for f in fields}


@dataclass(frozen=True)
class AdDraft:
    place: int | None = None  # among the original's ads; None for a new one
    texts: Texts = field(default_factory=lambda: shown(AD, {}))
    removed: bool = False


@dataclass(frozen=True)
class Draft:
    version: int  # of the rules that `original` is from; 0 for a new campaign
    original: Written
    texts: Texts
    ads: Sequence[AdDraft]  # those in the form, which may be a few of many

    @classmethod
    def of(cls, version: int, original: Written, only_ad: str = "") -> "Draft":
        ads = [(place, ad) for place, ad in enumerate(original.get("ads", ())) if only_ad in ("", ad["id"])]
        in_form = [AdDraft(place, shown(AD, ad)) for place, ad in ads[:ADS_SHOWN]]
        return cls(version, original, shown(CAMPAIGN, original), in_form or [AdDraft()])

    @classmethod
    def from_form(cls, version: int, original: Written, form: Mapping[str, str]) -> "Draft":
        """A field that the form lacks counts as untouched."""

        def texts(fields: Iterable[Field], record: Written, prefix: str = "") -> Texts:
            return {f.name: unix_lines(form.get(prefix + f.name, f.shown(record))) for f in fields}

        before = {str(place): ad for place, ad in enumerate(original.get("ads", ()))}
        ads = []
        for prefix in (f"ads.{found[1]}." for name in form if (found := _AD_NUMBER.fullmatch(name))):
            place = form[f"{prefix}place"]
            ad_texts, removed = texts(AD, before.get(place, {}), prefix), bool(form.get(f"{prefix}remove"))
            ads.append(AdDraft(int(place) if place in before else None, ad_texts, removed))
        fixed = (
            {key: shown(CAMPAIGN, original)[key] for key in ("id", "draft")}
            if original
            else {"draft": "true"}
        )
        return cls(version, original, texts(CAMPAIGN, original) | fixed, ads)

    @property
    def is_draft(self) -> bool:
        """Whether the campaign stays out of serving when it is saved."""
        return bool(self.texts["draft"])

    def with_texts(self, texts: Texts) -> "Draft":
        return replace(self, texts=self.texts | texts)

    def with_ids(self, taken: Container[str]) -> "Draft":
        """Blank ids are made from names and titles. A new ad never gets that of one that it replaces."""
        used = {ad["id"] for ad in self.original.get("ads", ())} | {ad.texts["id"].strip() for ad in self.ads}
        ads = []
        for ad in self.ads:
            is_blank = ad.place is None and any(ad.texts.values()) and not ad.texts["id"].strip()
            used.add(id := id_from(ad.texts["title"], used, "ad") if is_blank else ad.texts["id"])
            ads.append(replace(ad, texts=ad.texts | {"id": id}))
        named = replace(self, ads=ads)
        if self.version or self.texts["id"].strip():
            return named
        return named.with_texts(
            {"id": id_from(self.texts["name"].strip() or self.texts["advertiser"], taken)}
        )

    def _ads(self) -> list[tuple[int | None, Written]]:
        """All the campaign's ads, each with its number in the form, if it is there."""
        ads: dict[object, tuple[int | None, Written]] = {
            place: (None, ad) for place, ad in enumerate(self.original.get("ads", ()))
        }
        for number, ad in enumerate(self.ads):
            if ad.removed:
                ads.pop(ad.place, None)
            elif ad.place is not None:
                ads[ad.place] = number, edited(AD, self.original["ads"][ad.place], ad.texts)
            elif any(ad.texts.values()) or not (ads or self.is_draft):
                ads["new", number] = number, edited(AD, {}, ad.texts)
        return list(ads.values())

    def terms(self) -> Written:
        """The campaign, but for its ads."""
        return edited(
            CAMPAIGN, {key: value for key, value in self.original.items() if key != "ads"}, self.texts
        )

    def written(self) -> Written:
        return self.terms() | {"ads": [ad for _, ad in self._ads()]}

    def label(self, name: str) -> str:
        """What people call the field with this name."""
        if not (of_ad := re.fullmatch(r"ads\.(\d+)\.(.+)", name)):
            return _LABELS.get(name, name)
        places = [ad.place for ad in self.ads[int(of_ad[1]) :][:1] if ad.place is not None]
        return f"{f'Ad {places[0] + 1}' if places else 'New ad'}, {_AD_LABELS.get(of_ad[2], of_ad[2])}"

    def by_field(self, mistakes: Iterable[Mistake]) -> dict[str, list[str]]:
        """Problems under the names of their fields in the form. Those with none are under ""."""
        numbers = [number for number, _ in self._ads()]
        names = {*self.texts, *(f"ads.{n}.{name}" for n, ad in enumerate(self.ads) for name in ad.texts)}
        problems: dict[str, list[str]] = {}
        for mistake in mistakes:
            steps, problem = [str(step) for step in mistake.place], mistake.problem
            if missing := _MISSING.match(problem):
                steps, problem = [*steps, missing[1]], "fill this in."
            if steps[:1] == ["ads"] and len(steps) > 1:
                steps[1] = str(numbers[int(steps[1])])
            enclosing = (".".join(steps[:length]) for length in range(len(steps), 0, -1))
            name = next((name for name in enclosing if name in names), "")
            problem = _labelled(problem, _LABELS | _AD_LABELS if steps[:1] == ["ads"] else _LABELS)
            text = problem[:1].upper() + problem[1:]
            if steps and not name:
                text = f"{self._whereabouts(mistake)}: {text}"
            problems.setdefault(name, []).append(text)
        return problems

    def _whereabouts(self, mistake: Mistake) -> str:
        """For one that is about a group of fields, or an ad that the form doesn't show."""
        steps = [str(step) for step in mistake.place]
        if steps[0] == "ads" and len(steps) > 1:
            steps[:2] = [f"ad {int(steps[1]) + 1}"]
        return ", ".join(map(words, steps))

    def on_top_of(self, version: int, newer: Written) -> "Draft":
        """The same edits, made to a newer version of the campaign."""
        places = {ad["id"]: place for place, ad in enumerate(newer.get("ads", ()))}
        ads = []
        for ad in self.ads:
            old = {} if ad.place is None else self.original["ads"][ad.place]
            if (place := places.get(old.get("id"))) is not None:
                ads.append(AdDraft(place, _carried_over(AD, old, ad.texts, newer["ads"][place]), ad.removed))
            elif ad.texts != shown(AD, old):
                ads.append(replace(ad, place=None))
        return Draft(version, newer, _carried_over(CAMPAIGN, self.original, self.texts, newer), ads)
