"""The one exception that is meant for users."""


class TfdefectError(Exception):
    """A fault that the user can mend. The message names the file or value, the cause and, if known, the fix."""
