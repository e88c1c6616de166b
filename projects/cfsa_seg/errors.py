"""The error that users can mend themselves."""


class InputError(ValueError):
    """A fault in a file or an option. The message is one line that names it and the cause."""
