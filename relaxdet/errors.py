"""Errors that a user can act on. The CLI prints them without a traceback."""


class RelaxdetError(Exception):
    """The work cannot be done. The message names the cause and the next step."""


class UsageError(RelaxdetError):
    """The command or its settings are wrong."""
