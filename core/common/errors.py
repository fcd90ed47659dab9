"""The one kind of error that is meant for people."""


class UserError(Exception):
    """Something can't be done. The message gives the cause and the remedy, and is shown with no traceback."""
