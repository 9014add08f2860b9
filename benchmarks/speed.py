"""Algorithm 1 through each way in, beside Vowpal Wabbit, river and a bare pyzmq echo.

    python benchmarks/speed.py [--rounds N] [--only TEXT]

All contenders get the same k readings of simulated wind, prepared beforehand in their own format,
and predict and learn at each step. They take turns within a round, and the median round counts.
Vowpal Wabbit's daemon binds every interface, so the script moves into a network namespace of its
own. Where it cannot, Vowpal Wabbit's speed on a file stands in for its daemon's.
"""

import argparse
import fcntl
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgpack
import numpy as np
import vowpalwabbit
import zmq
from river import linear_model, preprocessing

import kofd
from kofd.wind import Wind
from kofd_client import Client, wire
from serving import daemon, free_port, metric, scrape

SIZES = [(12, 3), (100, 10), (1000, 32)]
STEPS, SINGLE_STEPS, STREAMS = 200_000, 10_000, 32
ISOLATED = "KOFD_BENCH_ISOLATED"
UNSHARE = "unshare --map-root-user --net --pid --kill-child"  # no process outlives the script
ECHO = """
import sys, zmq
router = zmq.Context().socket(zmq.ROUTER)
router.bind(sys.argv[1])
more = int(zmq.SNDMORE)
while True:
    address, message = router.recv(), router.recv()
    router.send(address, more)
    router.send(message)
"""
# What is measured, its peer, and the ratio of their speeds that we aim for, by d where it differs.
TARGETS = [
    ("blocks in process", "Vowpal Wabbit on a file", 4),
    ("blocks in process", "river", 20),
    ("steps in process", "river", {12: 1, 1000: 2}),
    ("blocks by daemon, os", "Vowpal Wabbit's daemon", {12: 10, 100: 10, 1000: 3}),
    ("blocks by daemon, disk", "Vowpal Wabbit's daemon", 2),
    ("pipelined steps, os", "Vowpal Wabbit's daemon", 1),
    ("pipelined steps, disk", "Vowpal Wabbit's daemon", 0.5),
    ("lock-step, os", "pyzmq echo", 1 / 1.3),
    ("lock-step by kofd_client, os", "pyzmq echo", 1 / 1.3),
]


class Load:
    """The readings of every step, in each contender's format."""

    def __init__(self, d, k, folder):
        wind = Wind(d + 1, seed=0)
        self.names, self.k, rows = list(wind.names[:d]), k, wind.take(5000)
        schedule, at = self.learner().schedule(STEPS), np.arange(STEPS) % len(rows)
        self.values, self.labels = rows[at[:, None], schedule.indices], rows[at, d]
        steps = zip(
            schedule.indices.tolist(), self.values.tolist(), self.labels.tolist(), strict=True
        )
        self.lines = "".join(
            f"{y:.4g} | {' '.join(f'{j}:{x:.4g}' for j, x in zip(js, xs, strict=True))}\n"
            for js, xs, y in steps
        ).encode()
        self.file = folder / "examples.vw"
        self.file.write_bytes(self.lines)
        self.singles = [
            (dict(zip(query.sensors, self.values[t].tolist(), strict=True)), float(self.labels[t]))
            for t, query in enumerate(schedule[:SINGLE_STEPS])
        ]

    def learner(self):
        return kofd.Learner(self.names, self.k, method="algorithm1")

    def streams(self, rounds):
        """Fresh streams for each round, so that their queries are the ones prepared for."""
        stream = {"sensors": self.names, "budget": self.k, "method": "algorithm1"}
        return {str(number): stream for number in range(rounds * (STREAMS + 3))}


def rate(steps, work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return steps / (time.perf_counter() - start)


def median_rate(call, arguments):
    """One over the median time of a call."""
    return statistics.median(rate(1, call, *each) for each in arguments)


def blocks(end, load, size):
    for start in range(0, STEPS, size):
        end.schedule(size)
        end.tell_block(load.values[start : start + size], load.labels[start : start + size])


def steps(learner, load):
    for readings, label in load.singles:
        query = learner.ask()
        learner.tell(readings)
        learner.label(query.step, label)


def river(load):
    """Without river's Pipeline, which would only slow it down."""
    scaler, model = preprocessing.StandardScaler(), linear_model.LinearRegression()
    for readings, label in load.singles:
        scaler.learn_one(readings)
        scaled = scaler.transform_one(readings)
        model.predict_one(scaled)
        model.learn_one(scaled, label)


def vowpal_file(load):
    workspace = vowpalwabbit.Workspace(arg_list=["--quiet", "-d", str(load.file)])
    assert workspace.get_weighted_examples() == STEPS
    workspace.finish()


def vowpal_daemon(port, load):
    with socket.create_connection(("127.0.0.1", port)) as link:
        threading.Thread(target=link.sendall, args=[load.lines]).start()
        answered = 0
        while answered < STEPS:
            answered += link.recv(2**16).count(b"\n")


def tells(load, names, count):
    fields = (
        {"step": t, "readings": x, "label": y} for t, (x, y) in enumerate(load.singles[:count])
    )
    return [
        msgpack.packb({"v": 1, "id": 1, "op": "tell", "stream": name, **step})
        for step in fields
        for name in names
    ]


def pipelined(dealer, messages):
    for sent, message in enumerate(messages):
        dealer.send(message)
        if sent >= wire.CONNECTION_WINDOW - 1:
            dealer.recv()
    for _ in range(wire.CONNECTION_WINDOW - 1):
        last = dealer.recv()
    assert "ok" in msgpack.unpackb(last)


def round_trip(dealer, message):
    dealer.send(message)
    dealer.recv()


@contextmanager
def process(*command):
    with subprocess.Popen([sys.executable, *command], start_new_session=True) as started:
        try:
            yield
        finally:
            os.killpg(started.pid, 9)


def contenders(load, rounds, folder, stack):
    """For each name, a function that runs one round and returns steps per second."""
    context, streams = stack.enter_context(zmq.Context()), load.streams(rounds)

    def dealer(endpoint):
        connected = stack.enter_context(context.socket(zmq.DEALER))
        connected.connect(endpoint)
        return connected

    def lock_step(connected, name):
        return median_rate(round_trip, [(connected, m) for m in tells(load, [name], SINGLE_STEPS)])

    def many_streams(connected, fresh):
        messages = tells(load, [next(fresh) for _ in range(STREAMS)], 1000)
        return rate(len(messages), pipelined, connected, messages)

    def served(sync):
        endpoint = stack.enter_context(daemon(folder / sync, streams, sync=sync)).endpoint
        client, raw, fresh = stack.enter_context(Client(endpoint)), dealer(endpoint), iter(streams)
        return {
            f"blocks by daemon, {sync}": lambda: rate(
                STEPS, blocks, client.stream(next(fresh)), load, 100_000
            ),
            f"pipelined steps, {sync}": lambda: many_streams(raw, fresh),
            f"lock-step, {sync}": lambda: lock_step(raw, next(fresh)),
            f"lock-step by kofd_client, {sync}": lambda: median_rate(
                client.stream(next(fresh)).tell, load.singles
            ),
        }

    echo_at, port = f"tcp://127.0.0.1:{free_port()}", free_port()
    stack.enter_context(process("-c", ECHO, echo_at))
    echo = dealer(echo_at)
    if os.environ.get(ISOLATED):
        flags = f"--daemon --foreground --passes 1 --quiet --num_children 1 --port {port}"
        stack.enter_context(process("-m", "vowpalwabbit", *flags.split()))
    every = {
        "blocks in process": lambda: rate(STEPS, blocks, load.learner(), load, 10_000),
        "Vowpal Wabbit on a file": lambda: rate(STEPS, vowpal_file, load),
        "steps in process": lambda: rate(SINGLE_STEPS, steps, load.learner(), load),
        "river": lambda: rate(SINGLE_STEPS, river, load),
        **served("os"),
        "pyzmq echo": lambda: lock_step(echo, "0"),
        "Vowpal Wabbit's daemon": lambda: rate(STEPS, vowpal_daemon, port, load),
        **served("disk"),
    }
    if not os.environ.get(ISOLATED):
        every["Vowpal Wabbit's daemon"] = every["Vowpal Wabbit on a file"]
    return every


def compare(d, k, rounds, only):
    targets = [target for target in TARGETS if only in target[0]]
    with tempfile.TemporaryDirectory(dir=".") as name, ExitStack() as stack:
        folder = Path(name).absolute()  # here, since /tmp may be in memory, where a sync is free
        every = contenders(Load(d, k, folder), rounds + 1, folder, stack)
        wanted = {name: every[name] for name in every if any(name in t[:2] for t in targets)}
        results = [{name: run() for name, run in wanted.items()} for _ in range(rounds + 1)][1:]
    for ours, peer, target in targets:
        speed, peer_speed = (statistics.median(r[name] for r in results) for name in (ours, peer))
        aim = target.get(d) if isinstance(target, dict) else target
        verdict = (
            "" if aim is None else f"{aim:.2g}×{'' if speed >= aim * peer_speed else ', missed'}"
        )
        print(
            f"| {d}, {k} | {ours} | {speed:,.0f} | {peer} | {peer_speed:,.0f} "
            f"| {speed / peer_speed:.2f}× | {verdict} |",
            flush=True,
        )


def memory(d, k):
    """The daemon's resident memory over 10 million steps."""
    with tempfile.TemporaryDirectory(dir=".") as name:
        load, sizes = Load(d, k, Path(name)), []
        serving = daemon(Path(name).absolute(), {"0": load.streams(1)["0"]}, sync="os")
        with serving as served, Client(served.endpoint) as client:
            for _ in range(10_000_000 // STEPS):
                blocks(client.stream("0"), load, 100_000)
                sizes.append(metric(scrape(served), "process_resident_memory_bytes") / 1e6)
    print(
        f"({d}, {k}): {sizes[4]:.0f} MB after 1 million steps, "
        f"{sizes[-1]:.0f} MB after 10 million, {max(sizes):.0f} MB at most"
    )


def isolate():
    """Run this script again in a new network namespace, if one can be made, with loopback up."""
    if os.environ.get(ISOLATED):
        assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
        with socket.socket() as any_socket:
            fcntl.ioctl(
                any_socket, 0x8914, struct.pack("16sH14x", b"lo", 1)
            )  # SIOCSIFFLAGS, IFF_UP
    elif subprocess.run(f"{UNSHARE} true", shell=True, capture_output=True).returncode == 0:
        command = [*UNSHARE.split(), sys.executable, *sys.argv]
        os.execvpe("unshare", command, {**os.environ, ISOLATED: "1"})
    else:
        print(
            "No network namespace: Vowpal Wabbit's daemon is stood in for by its speed on a file."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="the paths whose name holds this, or memory")
    arguments = parser.parse_args()
    isolate()
    print("| d, k | kofd | steps/s | peer | steps/s | ratio | aim |\n" + "| --- " * 7 + "|")
    for size in SIZES if arguments.only != "memory" else ():
        compare(*size, arguments.rounds, arguments.only)
    for size in SIZES if arguments.only in "memory" else ():
        memory(*size)
