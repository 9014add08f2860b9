"""The constants of the protocol, which docs/protocol.md describes."""

VERSION = 1
MAX_MESSAGE = 2**20  # bytes in a request
WINDOW = 128  # requests that a connection may have in flight; a stream remembers as many answers
LARGE = 2**14  # bytes from which a message counts as large
LARGE_WINDOW = 4  # requests in flight that are large, or whose answers are
CLOCK_IS_SET = 1e9  # a Unix time up to this, in September 2001, counts as none
PING = 1.0  # seconds between the pings of a gateway or a subscriber
FORGET = 60.0  # seconds of silence after which the daemon forgets a connection's links
