"""The MQTT bridge. Only `bridge.relay` and what it imports need the extra `mqtt`."""
