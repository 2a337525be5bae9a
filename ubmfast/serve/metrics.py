"""What Prometheus reads. It is gathered when asked for, so it costs nothing in between."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ubmfast.serve.alarms import KINDS
from ubmfast.serve.box import Box
from ubmfast.serve.station import Station

# Kind, name, help, and the reading of one feed; None leaves the feed out.
OF_A_FEED: list[tuple[type[Counter | Gauge], str, str, Callable[[Station], float | None]]] = [
    (Gauge, "feed_up", "Whether audio is arriving.", lambda station: station.level is not None),
    (Gauge, "level_dbfs", "RMS level of the last quarter of a second.", lambda station: station.level),
    (Gauge, "speaking", "Whether someone is speaking.", lambda station: station.speaker is not None),
    (Counter, "audio_seconds", "Audio that arrived.", lambda station: station.seconds["audio"]),
    (Counter, "lost_seconds", "Silence put in for audio that did not.", lambda station: station.seconds["lost"]),
    (Counter, "speech_seconds", "Length of the closed turns.", lambda station: station.seconds["speech"]),
]


class _Readings(Collector):
    def __init__(self, box: Box, n_clients: Callable[[], int]) -> None:
        self._box, self._n_clients = box, n_clients

    def collect(self) -> Iterator[Metric]:
        stations, recorder = self._box.stations, self._box.recorder
        for kind, name, meaning, read in OF_A_FEED:
            family = kind(f"ubmfast_{name}", meaning, labels=["feed"])
            for feed, station in stations.items():
                if (value := read(station)) is not None:
                    family.add_metric([feed], value)
            yield family
        alarms = Gauge("ubmfast_alarm", "Whether the alarm stands.", labels=["feed", "kind"])
        events = Counter("ubmfast_events", "Events decided.", labels=["feed", "type"])
        notices = Counter("ubmfast_notices", "Faults of the input.", labels=["feed", "kind"])
        for feed, station in stations.items():
            for alarm in KINDS:
                alarms.add_metric([feed, alarm], alarm in station.alarms.active)
            for family, counts in ((events, station.events), (notices, station.notices)):
                for label, count in dict(counts).items():
                    family.add_metric([feed, label], count)
        yield from (alarms, events, notices)
        yield Gauge("ubmfast_record_up", "Whether the record can be written.", not recorder.alarms.active)
        yield Gauge("ubmfast_unsaved_events", "Events waiting for room on the disk.", len(recorder.unsaved.events))
        yield Counter("ubmfast_dropped_events", "Events that never reached the record.", recorder.dropped)
        yield Gauge("ubmfast_reload_ok", "Whether the last reload of the configuration worked.", self._box.reloaded)
        yield Gauge("ubmfast_event_clients", "Clients of /events.", self._n_clients())


def registry(box: Box, n_clients: Callable[[], int]) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(_Readings(box, n_clients))
    ProcessCollector(registry=collectors)
    return collectors
