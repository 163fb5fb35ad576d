"""Prometheus metrics, summed over the workers. No label holds anything that a client chose."""

import os
from collections.abc import Mapping
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from tdsv.service import Decision, TakeVerdict


class Metrics:
    def __init__(self, directory: str) -> None:
        """Each process keeps its figures in files of its own in `directory`."""
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory
        values.ValueClass = values.get_value_class()  # the library chose before the variable was set
        counter, histogram = partial(Counter, registry=None), partial(Histogram, registry=None)
        self.requests = counter("tdsv_requests", "HTTP requests", ["route", "status"])
        self.request_seconds = histogram("tdsv_request_seconds", "From headers to response", ["route"])
        self.calls = counter("tdsv_calls", "Live calls, by how they ended", ["line", "ending"])
        self.decision_seconds = histogram("tdsv_call_decision_seconds", "From a call's last audio to its result")
        self.restarts = counter("tdsv_worker_restarts", "Workers that died and were replaced")
        self._decisions = counter("tdsv_decisions", "Attempts that were judged", ["decision", "code"])
        self._takes = counter("tdsv_takes", "Enrolment takes that came by live call", ["code"])

    def count(self, result: Decision | TakeVerdict) -> None:
        if isinstance(result, Decision):
            self._decisions.labels(result.decision, result.code).inc()
        else:
            self._takes.labels(result.code).inc()


def exposition(in_progress: Mapping[str, int]) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    registry.register(_InProgress(in_progress))
    return generate_latest(registry)


class _InProgress(Collector):
    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts

    def collect(self) -> list[GaugeMetricFamily]:
        return [
            GaugeMetricFamily(f"tdsv_{things}_in_progress", things, count) for things, count in self._counts.items()
        ]
