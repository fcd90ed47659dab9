"""Every advertiser that the site knows: those that the rules list, and those that were only ever named."""

from sqlalchemy import Connection, select, union

from core.campaigns.advertisers import Directory
from storage.admin.access import share_links
from storage.billing.advertiser_keys import advertiser_keys
from storage.billing.billing_terms import billing_terms
from storage.billing.credits import credits
from storage.billing.ledger import ledger
from storage.campaigns import rules


def billed(connection: Connection) -> set[str]:
    delivered = select(billing_terms.c.advertiser).where(billing_terms.c.id.in_(select(ledger.c.offer)))
    return set(connection.scalars(union(delivered, select(credits.c.advertiser))))


def with_access(connection: Connection) -> set[str]:
    """Those that have a link or a key."""
    holders = union(select(share_links.c.advertiser), select(advertiser_keys.c.advertiser))
    return set(connection.scalars(holders))


def directory(connection: Connection) -> Directory:
    current = rules.latest(connection).rules
    in_use = billed(connection) | with_access(connection) | {c.advertiser for c in current.campaigns}
    once_named = set(connection.scalars(select(billing_terms.c.advertiser).distinct()))
    return Directory(current.advertisers, in_use | (once_named - {a.name for a in current.advertisers}))
