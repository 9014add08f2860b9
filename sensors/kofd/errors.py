"""Errors that a user can cure. Any other exception from kofd is a bug."""


class KofdError(ValueError):
    """Bad input or settings. The message names the cause, and nothing has changed."""

    code = "invalid"  # the daemon's reply and its count of refusals use this word


class BadLabel(KofdError):
    code = "bad_label"


class UnknownSensor(KofdError):
    code = "unknown_sensor"


class OutOfOrder(KofdError):
    """The step has not come yet."""

    code = "out_of_order"


class AlreadyApplied(KofdError):
    """The step is closed, or has another label."""

    code = "already_applied"


class TooLate(KofdError):
    """The step has left the window in which labels or readings are taken."""

    code = "too_late"


class TooLarge(KofdError):
    code = "too_large"
