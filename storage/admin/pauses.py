"""Agents that the operator has paused. A pause outlasts a restart."""

from sqlalchemy import Column, Connection, Table, Text, select

from storage.db.schema import metadata, upsert

paused_agents = Table("paused_agents", metadata, Column("agent", Text, primary_key=True))


def paused(connection: Connection) -> set[str]:
    return set(connection.scalars(select(paused_agents.c.agent)))


def set_paused(connection: Connection, agent: str, *, to: bool) -> None:
    if to:
        connection.execute(upsert(paused_agents).values(agent=agent).on_conflict_do_nothing())
    else:
        connection.execute(paused_agents.delete().where(paused_agents.c.agent == agent))
