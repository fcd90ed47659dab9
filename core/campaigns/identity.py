"""Which advertiser each campaign means. A new name is not a new advertiser, who would get a new bill."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from msgspec.structs import replace

from core.campaigns.advertisers import Advertiser, Directory
from core.campaigns.ownership import Past, is_correction, misplaced
from core.campaigns.rules import Campaign, Rules
from core.common.errors import UserError
from core.common.forms import Misplaced, Mistake


class Dealings(NamedTuple):
    """The ids of the advertisers that are known outside the rules."""

    billed: Set[str] = frozenset()
    with_access: Set[str] = frozenset()  # a link or a key


def _meant(campaign: Campaign, directory: Directory) -> Advertiser | None:
    try:
        return directory.get(campaign.advertiser)
    except UserError as error:
        raise misplaced(campaign, "advertiser", str(error)) from None


def _check_names(old: Rules, new: Rules, ids: Set[str]) -> None:
    """No one's name is another's id, or a command could bill or show the wrong one."""
    before = set(old.advertisers)
    changed = {each.id for each in new.advertisers if each not in before}
    for each in new.advertisers:
        if each.title != each.id and each.title in ids and changed & {each.id, each.title}:
            problem = (
                f"{each.name!r} is the id of another advertiser. If they are the same, give this one that "
                "id, which keeps their bills, link and key together."
            )
            raise Misplaced(f"advertiser {each.id}: {problem}", Mistake(("name",), problem))


def identified(
    old: Rules, new: Rules, pasts: Mapping[str, Past], dealings: Dealings, written: Set[str] = frozenset()
) -> tuple[Rules, list[str]]:
    """The rules with an id for each campaign's advertiser, and what to tell their author.

    `pasts` is for the campaigns that have changed, and `written` has the advertisers that the file lists.
    """
    known = {*dealings.billed, *dealings.with_access, *(c.advertiser for c in old.campaigns)}
    known |= {each.id for each in old.advertisers}
    named = {c.advertiser for c in new.campaigns}
    in_use = {c.advertiser for c in old.campaigns} & named | dealings.billed | dealings.with_access
    listed, before = {each.id: each for each in new.advertisers}, Directory(new.advertisers, in_use)
    renamed: dict[str, str] = {}
    for campaign in new.campaigns:
        past, text = pasts.get(campaign.id), campaign.advertiser
        if not (past and past.campaign and is_correction(campaign, past)):
            continue
        owner, meant = past.campaign.advertiser, _meant(campaign, before)
        if meant and (meant.id in known or not past.advertisers):
            continue
        if not past.advertisers and (owner in named | dealings.billed or owner not in dealings.with_access):
            continue  # nothing ties it to its former advertiser
        if meant or owner in written or renamed.setdefault(owner, text) != text:
            if not past.advertisers:
                continue
            raise misplaced(
                campaign,
                "advertiser",
                f"it has delivered for {owner!r}, and {text!r} would split their bill. To rename them, list "
                f"them under `advertisers` with `id: {owner}` and the new `name`. For another advertiser, "
                "give the campaign a new id.",
            )
    notes = []
    for id, name in renamed.items():
        listed[id] = replace(new.advertiser(id), name=name)
        if (was := old.advertiser(id).title) != name:
            notes.append(
                f"{name!r} is taken as a correction of {was!r}, so they keep their statements, link and key. "
                "For another advertiser, undo this and give the campaign a new id."
            )
    directory = Directory(listed.values(), in_use)

    def with_id(campaign: Campaign) -> Campaign:
        meant = _meant(campaign, directory) if campaign.id in pasts else None
        return replace(campaign, advertiser=meant.id) if meant else campaign

    new = replace(new, advertisers=tuple(listed.values()), campaigns=tuple(map(with_id, new.campaigns)))
    _check_names(old, new, {each.id for each in directory.all})
    return new, notes
