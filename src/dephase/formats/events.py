"""Open data of a named event, from the Gravitational Wave Open Science Center through gwosc and gwpy."""

from collections.abc import Iterator
from contextlib import contextmanager

from dephase.data.conditioning import Segment, StrainSeries
from dephase.errors import InputError
from dephase.formats.extras import import_extra
from dephase.formats.strain import from_gwpy

_SHORT_FILE = 32  # s: GWOSC serves each event as a short file centred on it, and as a long one


@contextmanager
def _asking(what: str, host: str | None) -> Iterator[dict[str, str]]:
    """The keyword that selects a mirror, if any. A failed request becomes an InputError."""
    try:
        yield {"host": host} if host else {}
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"cannot get {what} from GWOSC: {error}. Without a connection, give strain files") from None


def event_time(event: str, host: str | None = None) -> float:
    """The GPS time of an event such as GW150914."""
    datasets = import_extra("gwosc.datasets", "gwpy", "fetching an event by name")
    with _asking(f"the event {event!r}", host) as mirror:
        return float(datasets.event_gps(event, **mirror))


def fetch_strain(detector: str, segment: Segment, host: str | None = None) -> StrainSeries:
    """Strain at 4096 Hz for a segment and for its PSD. gwpy keeps the download in astropy's cache."""
    timeseries = import_extra("gwpy.timeseries", "gwpy", "fetching an event by name")
    if segment.duration <= 4:
        start, end = segment.trigger_time - _SHORT_FILE / 2 + 1, segment.trigger_time + _SHORT_FILE / 2 - 1
    else:
        start, end = segment.start_time - 4 * segment.duration, segment.start_time + 2 * segment.duration
    with _asking(f"{detector}'s strain", host) as mirror:
        series = timeseries.TimeSeries.fetch_open_data(
            detector, round(start), round(end), sample_rate=4096, cache=True, **mirror
        )
    return from_gwpy(series)
