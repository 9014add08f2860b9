"""A relay on loopback that drops, repeats, delays and so reorders messages, in both directions."""

import heapq
import itertools
import random
import threading
import time
from contextlib import suppress

import zmq

from daemons import free_port


class BadLink:
    """Clients connect to `endpoint`. `watch` sees every message as it arrives, before any fault."""

    def __init__(self, daemon, seed, trouble, watch=lambda client, message: None):
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self._daemon, self._trouble, self._watch = daemon, trouble, watch
        self._rng, self._stopping = random.Random(seed), False
        self._thread = threading.Thread(target=self._relay)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping = True
        self._thread.join()

    def _delays(self):
        """One for each copy that gets through."""
        rng = self._rng
        copies = rng.choices([0, 2, 1], [self._trouble, self._trouble, 1 - 2 * self._trouble])[0]
        return [rng.uniform(0, 0.15) * (rng.random() < self._trouble) for _ in range(copies)]

    def _relay(self):
        context, poller, held, order = zmq.Context(), zmq.Poller(), [], itertools.count()
        context.linger = 0
        front = context.socket(zmq.ROUTER)
        front.bind(self.endpoint)
        poller.register(front, zmq.POLLIN)
        backs, clients, used = {}, {}, {}  # a connection to the daemon for each client
        while not self._stopping:
            for socket, _ in poller.poll(2):
                if socket is front:
                    client, message = front.recv_multipart()
                    if client not in backs:
                        backs[client] = back = context.socket(zmq.DEALER)
                        back.reconnect_ivl, clients[back] = 10, client
                        back.connect(self._daemon)
                        poller.register(back, zmq.POLLIN)
                    used[client], target, frames = time.monotonic(), backs[client], [message]
                else:
                    client, message = clients[socket], socket.recv()
                    target, frames = front, [client, message]
                self._watch(client, message)
                for delay in self._delays():
                    heapq.heappush(held, (time.monotonic() + delay, next(order), target, frames))
            while held and held[0][0] <= time.monotonic():
                _, _, target, frames = heapq.heappop(held)
                with suppress(zmq.ZMQError):
                    target.send_multipart(frames, zmq.NOBLOCK)
            for client in [client for client, last in used.items() if time.monotonic() - last > 10]:
                poller.unregister(back := backs.pop(client))
                back.close()
                del used[client], clients[back]
        context.destroy()
