"""The constants of the protocol, which docs/protocol.md describes."""

VERSION = 1
MAX_MESSAGE = 2**20  # bytes in a request
WINDOW = 128  # requests for one stream that may be in flight; it remembers as many answers
CONNECTION_WINDOW = 1024  # requests in flight on a connection, over all streams
LARGE = 2**14  # bytes from which a message counts as large
LARGE_WINDOW = 4  # requests in flight that are large, or whose answers are
CLOCK_IS_SET = 1e9  # a Unix time up to this, in September 2001, counts as none
PING = 1.0  # seconds between the pings of a gateway or a subscriber
FORGET = 60.0  # seconds of silence after which the daemon forgets a connection's links
