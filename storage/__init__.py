"""The central database, and all SQL: a folder for each subject, a module for each kind of record."""
