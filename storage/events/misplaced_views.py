"""Views that were imported under the wrong site. A view is known again by its visitor, time and path."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from core.common.events import PageView
from core.common.ids import page_id
from storage.db.schema import chunked
from storage.events.page_views import page_views
from storage.visitors import sessions, visitors

_c = page_views.c


class Move(NamedTuple):
    row: int
    visitor: int | None  # the surrogate
    view: PageView  # as it should be, with its visitor still a key


def find(
    connection: Connection, views: Sequence[PageView], urls: Mapping[int, str], origins: Collection[str]
) -> list[Move]:
    """Those of the views, all imported before, that are stored under another of the origins."""
    if not views:
        return []
    surrogates = visitors.surrogates(connection, {view.visitor for view in views if view.visitor is not None})
    times = [view.at for view in views]
    query = select(_c.id, _c.visitor, _c.at, _c.page).where(
        _c.imported, _c.at.between(min(times), max(times))
    )
    whose = [_c.visitor.in_(some) for some in chunked(surrogates.values())]
    if any(view.visitor is None for view in views):
        whose.append(_c.visitor.is_(None))
    stored: dict[tuple[int | None, float], dict[int, list[int]]] = defaultdict(dict)  # rows, by page
    for condition in whose:
        for row, visitor, at, page in connection.execute(query.where(condition)):
            stored[visitor, at].setdefault(page, []).append(row)
    missing = []
    for view in views:
        visitor = None if view.visitor is None else surrogates.get(view.visitor, 0)
        if rows := stored[visitor, view.at].get(view.page):
            rows.pop()
        else:
            missing.append((visitor, view))
    moves = []
    for visitor, view in missing:
        url, by_page = urls[view.page], stored[visitor, view.at]
        path = url if url.startswith("/") else "/" + url.split("/", 3)[3]
        if rows := next(filter(None, (by_page.get(page_id(origin + path)) for origin in origins)), None):
            moves.append(Move(rows.pop(), visitor, view))
    return moves


def remove(connection: Connection, moves: Sequence[Move]) -> None:
    """Delete the views, with the sessions that had no others. Storing them anew forms those again."""
    if not moves:
        return
    for some in chunked(move.row for move in moves):
        connection.execute(page_views.delete().where(_c.id.in_(some)))
    times = [move.view.at for move in moves]
    who = {move.visitor for move in moves if move.visitor is not None}
    sessions.STORE.delete_emptied(connection, who, min(times), max(times))
