"""The exceptions that the library raises. The command line turns each into a message and a code."""


class ResolverError(Exception):
    """A failure with a cause (the message) and a next step (`hint`)."""

    exit_code = 2

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InputError(ResolverError):
    """A file or an argument cannot be used. The message names it."""


class BuildError(ResolverError):
    """Bazel, the compiler or a download failed."""

    exit_code = 3


class FindingError(ResolverError):
    """The work cannot go on because of a finding, such as an op that no target provides."""

    exit_code = 1
