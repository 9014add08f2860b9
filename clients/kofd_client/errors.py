"""What a call can raise. The daemon's refusals and the link's failures are different types."""


class ClientError(Exception):
    """The base of this package's errors."""


class Refused(ClientError):
    """The request changed nothing. `code` is one of the error codes of the protocol."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class Unreachable(ClientError, TimeoutError):
    """No answer came in time. The request may have been applied; repeating it is harmless."""
