"""The failures that are not faults in a catalogue."""


class BuildError(Exception):
    """Files could not be written or compiled. The message gives the remedy."""


class CompileError(BuildError):
    """The compiler refused some sources."""

    def __init__(self, logs: dict[str, str]) -> None:
        """`logs` has the compiler's output for each source that failed, by its file name."""
        super().__init__("\n".join(logs.values()))
        self.logs = logs


class UsageError(Exception):
    """The command line asks for something that is not there."""
