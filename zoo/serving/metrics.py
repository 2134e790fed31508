"""Prometheus metrics, under TensorFlow Serving's path, names, labels and buckets."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest

from zoo.serving.catalogue import Catalogue
from zoo.serving.failures import codes

PATH = "/monitoring/prometheus/metrics"
_PREFIX = ":tensorflow:serving:"
_MICROSECONDS = [float(f"{10 * 1.8**power:g}") for power in range(33)]


class Metrics:
    """One server's counts and times of predictions."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._registry = catalogue, CollectorRegistry()
        # A Counter would add "_total" to the name, which dashboards of the real server do not have.
        self._count = Gauge(
            f"{_PREFIX}request_count", "Requests.", ["model_name", "status"], registry=self._registry
        )
        self._latency, self._runtime = (
            Histogram(
                f"{_PREFIX}{name}",
                about,
                ["model_name", "API", label],
                registry=self._registry,
                buckets=_MICROSECONDS,
            )
            for name, label, about in (
                ("request_latency", "entrypoint", "Microseconds from a request to its answer."),
                ("runtime_latency", "runtime", "Microseconds in TensorFlow."),
            )
        )

    @contextmanager
    def request(self, model: str, api: str, entrypoint: str) -> Iterator[None]:
        """Count a request by its status, and time it if it is answered."""
        start = time.perf_counter()
        try:
            yield
        except Exception as error:
            # Names that clients make up would be kept, and shown to others, without end.
            self._count.labels(model if model in self._catalogue.names else "", codes(error)[1].name).inc()
            raise
        self._count.labels(model, "OK").inc()
        self._latency.labels(model, api, entrypoint).observe(1e6 * (time.perf_counter() - start))

    @contextmanager
    def runtime(self, model: str) -> Iterator[None]:
        """Time a run of the graph."""
        start = time.perf_counter()
        yield
        self._runtime.labels(model, "Predict", "TF1").observe(1e6 * (time.perf_counter() - start))

    def page(self) -> bytes:
        """The text that Prometheus scrapes."""
        return generate_latest(self._registry).replace(b"request_count gauge\n", b"request_count counter\n")
