"""`/metrics`, computed from the daemon's own counts when Prometheus scrapes."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from kofd.errors import KofdError
from kofd_daemon.config import host_and_port
from kofd_daemon.daemon import Daemon
from kofd_daemon.router import Router


class DaemonCollector(Collector):
    def __init__(self, daemon: Daemon, router: Router) -> None:
        self._daemon, self._router = daemon, router

    def collect(self) -> Iterator[Metric]:
        by = ["stream"]
        steps = CounterMetricFamily("kofd_steps", "Steps closed.", labels=by)
        readings = CounterMetricFamily("kofd_readings", "Readings taken.", labels=by)
        drifts = CounterMetricFamily("kofd_drifts", "Lasting rises in the loss.", labels=by)
        loss = SummaryMetricFamily("kofd_loss", "Squared error of what was served.", labels=by)
        base = SummaryMetricFamily("kofd_baseline_loss", "That of the running mean.", labels=by)
        running = GaugeMetricFamily("kofd_running_loss", "Recent mean loss.", labels=by)
        running_base = GaugeMetricFamily(
            "kofd_running_baseline_loss", "Recent mean loss of the running mean.", labels=by
        )
        for name, service in self._daemon.ledger.services.items():
            totals = service.stream.totals.copy()
            steps.add_metric([name], service.learner.step)
            readings.add_metric([name], totals["readings"])
            drifts.add_metric([name], service.stream.drifts)
            loss.add_metric([name], totals["count"], totals["loss"])
            base.add_metric([name], totals["count"], totals["baseline"])
            running.add_metric([name], totals["running_loss"])
            running_base.add_metric([name], totals["running_baseline"])
        refused = CounterMetricFamily("kofd_refusals", "Requests refused.", labels=["reason"])
        for code, count in self._daemon.refusals.items():
            refused.add_metric([code], count)
        yield from (steps, readings, drifts, loss, base, running, running_base, refused)


def serve(address: str, daemon: Daemon, router: Router) -> Callable[[], None]:
    """Answer scrapes from another thread, and return the function that stops it."""
    registry = CollectorRegistry()
    registry.register(DaemonCollector(daemon, router))
    ProcessCollector(registry=registry)
    host, port = host_and_port(address, "metrics")
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise KofdError(f"cannot serve metrics at {address}: {error.strerror}") from None

    def stop() -> None:
        server.shutdown()
        server.server_close()

    return stop
