"""One daemon with 1,000 clocked streams and 200 gateway connections: deadlines, memory, restart.

    python benchmarks/network.py [--streams N] [--seconds S]

Each stream has 20 sensors on two gateways, a budget of 4, a step a second and default settings.
Half are fields, and half are regressions that get a label at each step. All steps open at once.
"""

import argparse
import statistics
import tempfile
import threading
import time
from pathlib import Path

import msgpack
import zmq

from kofd.wind import Wind
from kofd_client import wire
from serving import daemon, metric, scrape

D, K, CONNECTIONS = 20, 4, 200
WIND = Wind(D + 1, seed=0)
SENSORS, ROWS = list(WIND.names[:D]), WIND.take(5000).tolist()
COLUMN = {sensor: j for j, sensor in enumerate(SENSORS)}


class Gateways(threading.Thread):
    """All the connections, in one loop. Half h of stream s is on connection (2s + h) mod 200."""

    def __init__(self, endpoint, streams):
        super().__init__()
        self.endpoint, self.streams, self.stopping, self.refusals = endpoint, streams, False, 0
        self.labelled = {}

    def run(self):
        context, poller, halves = zmq.Context(), zmq.Poller(), {}
        for number in range(CONNECTIONS):
            dealer = context.socket(zmq.DEALER)
            dealer.connect(self.endpoint)
            poller.register(dealer, zmq.POLLIN)
            halves[dealer] = [divmod(i, 2) for i in range(number, 2 * self.streams, CONNECTIONS)]
        pinged = 0.0
        while not self.stopping:
            if time.monotonic() - pinged > wire.PING:
                pinged = time.monotonic()
                for dealer in halves:
                    send(dealer, "ping")
            for dealer, _ in poller.poll(100):
                while dealer.get(zmq.EVENTS) & zmq.POLLIN:
                    self.hear(dealer, halves[dealer], msgpack.unpackb(dealer.recv()))
        context.destroy(linger=0)

    def hear(self, dealer, halves, message):
        half = halves[0][1]
        if query := message.get("query"):
            self.answer(dealer, query["stream"], half, query)
        elif "error" in message:
            self.refusals += 1
        elif message["ok"].get("links", len(halves)) < len(halves):
            for number, _ in halves:
                joining = {"stream": str(number), "gateway": str(half), "sensors": SENSORS[half::2]}
                send(dealer, "join", id=number, **joining)
        else:
            for query in message["ok"].get("queries", ()):
                self.answer(dealer, str(message["id"]), half, query)

    def answer(self, dealer, name, half, query):
        step = query["step"]
        row = ROWS[(step + 5 * int(name)) % len(ROWS)]
        readings = {sensor: row[COLUMN[sensor]] for sensor in query["sensors"]}
        send(dealer, "report", stream=name, gateway=str(half), step=step, readings=readings)
        if int(name) % 2 and self.labelled.get(name) != step:
            self.labelled[name] = step
            send(dealer, "label", stream=name, step=step, label=row[D])


def send(dealer, op, **fields):
    dealer.send(msgpack.packb({"v": wire.VERSION, "op": op, **fields}))


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def watch(served, seconds):
    counters = ("kofd_steps_total", "kofd_readings_total", "kofd_missed_deadlines_total")
    counters += ("kofd_overruns_total", "process_cpu_seconds_total")
    before, scrapes, end = scrape(served), [], time.time() + seconds
    while time.time() < end:
        time.sleep(0.73)  # so that scrapes fall on every part of the period
        scrapes.append(timed(scrape, served))
    after = scrape(served)
    steps, readings, missed, overruns, cpu = (
        metric(after, name) - metric(before, name) for name in counters
    )
    print(f"{steps:,.0f} steps with {readings / steps:.2f} readings each in {seconds} s")
    print(f"missed deadlines: {missed:.0f}; steps that could not open in time: {overruns:.0f}")
    print(f"daemon's CPU: {cpu / seconds:.0%} of a core")
    print(f"scrape: {statistics.median(scrapes):.3f} s median, {max(scrapes):.3f} s worst")
    print(f"memory: {metric(after, 'process_resident_memory_bytes') / 1e6:.0f} MB")
    print(f"state: {metric(after, 'kofd_store_size_bytes') / 1e6:.0f} MB")


def main(count, seconds):
    stream = {"sensors": SENSORS, "budget": K, "period": 1}
    streams = {str(s): {**stream, "task": ["field", "regression"][s % 2]} for s in range(count)}
    with (
        tempfile.TemporaryDirectory(dir=".") as name,
        daemon(Path(name).absolute(), streams) as served,
    ):
        gateways = Gateways(served.endpoint, count)
        gateways.start()
        try:
            time.sleep(10)  # for the gateways to join
            watch(served, seconds)
            print(f"requests refused: {gateways.refusals}")
            served.process.kill()
            served.process.wait()
            print(f"answers again {timed(served.start):.1f} s after a kill")
            time.sleep(5)
            memory = metric(scrape(served), "process_resident_memory_bytes")
            print(f"memory then: {memory / 1e6:.0f} MB")
        finally:
            gateways.stopping = True
            gateways.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=120)
    arguments = parser.parse_args()
    main(arguments.streams, arguments.seconds)
