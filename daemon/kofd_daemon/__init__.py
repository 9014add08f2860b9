"""The daemon: server, store, metrics and bridges."""
