"""Alembic's entry point. `storage.db.migrate` supplies the connection, inside a transaction."""

from alembic import context

from storage.db.schema import whole_schema

context.configure(
    connection=context.config.attributes["connection"], target_metadata=whole_schema(), render_as_batch=True
)
context.run_migrations()
