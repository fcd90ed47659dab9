"""The central database. All SQL lives here, one module for each kind of record."""
