"""A real Mosquitto on loopback, and devices that talk to it."""

import getpass
import shutil
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt import client as paho

from daemons import PATIENCE, free_port, until

PROGRAM = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


class Mosquitto:
    """It keeps its sessions on disk, and can be started any number of times."""

    def __init__(self, folder, *settings):
        self.port, self.path = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        usual = [
            f"user {getpass.getuser()}",
            f"persistence true\npersistence_location {folder}/",
            "log_dest none\nset_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1\nallow_anonymous true",
        ]
        self.path.write_text("\n".join([*usual, *settings, ""]))

    @contextmanager
    def running(self):
        with subprocess.Popen([PROGRAM, "-c", self.path]) as process:
            try:
                until(lambda: process.poll() is not None or self._listens())
                assert process.poll() is None
                yield self
            finally:
                process.terminate()

    @contextmanager
    def device(self, *topics, react=None):
        """A client that has subscribed. `heard` holds its messages; `say` waits for the broker."""
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.heard, granted = [], []
        client.say = lambda topic, text, **options: client.publish(
            topic, text, 1, **options
        ).wait_for_publish(PATIENCE)
        client.on_message = react or (lambda _, __, message: client.heard.append(message))
        client.on_subscribe = lambda *_: granted.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe([(topic, 1) for topic in topics or ["nothing"]])
        client.loop_start()
        try:
            until(lambda: granted)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
