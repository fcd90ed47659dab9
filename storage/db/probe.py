"""Finding out whether the database can be written again."""

from sqlalchemy import Column, Connection, LargeBinary, Table

from storage.db.schema import metadata

probes = Table("probes", metadata, Column("filler", LargeBinary, nullable=False))


def probe(connection: Connection) -> None:
    """Make the commit a large one. On a full disk, an empty or a small commit may well succeed."""
    connection.execute(probes.insert().values(filler=bytes(256 * 1024)))
    connection.execute(probes.delete())
