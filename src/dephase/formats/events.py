"""Open data of a named event, from the Gravitational Wave Open Science Center (GWOSC) through the gwosc package."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from http.client import HTTPException
from json import JSONDecodeError
from pathlib import Path
from types import ModuleType
from typing import Any

from dephase.data.conditioning import Segment, StrainSeries
from dephase.errors import InputError
from dephase.formats.extras import import_extra
from dephase.formats.hdf5 import is_hdf5
from dephase.formats.strain import read_strain

#: An event is named after its date in UTC, and since O3 after its time of day too.
_DATED_NAME = re.compile(r"GW(\d{6})(?:_(\d{6}))?(?:[-@].*)?", re.IGNORECASE)
_GPS_ORIGIN = datetime(1980, 1, 6)
#: GPS time has run 13 to 18 s ahead of UTC since the first searches. A name is compared with a time this loosely.
_LEAP_SECONDS, _NAME_SLACK = 16, 5
#: Catalogues round their times, and differ by up to a tenth of a second. A trigger further off is not this event.
_TRIGGER_SLACK = 1.0  # s
#: A file with this many segment lengths of strain is enough for a PSD, so a longer one need not be downloaded.
_ENOUGH_SEGMENTS = 7
#: A busy server is asked twice more, within a second. gwosc itself would wait as long as the server tells it to.
_RETRIES = {"total": 2, "backoff_factor": 0.5, "status_forcelist": (429, 500, 502, 503, 504)}
_ONE_OF_THEM = "Remove trigger_time to use the event's own, or correct data.event"


def check_event_name(event: str, trigger_time: float | None) -> None:
    """Refuse a name such as GW150914 that is no date, or not the date of ``trigger_time``. This needs no connection."""
    if not (dated := _DATED_NAME.fullmatch(event)):
        return
    try:
        first = datetime.strptime(f"20{dated[1]} {dated[2] or '000000'}", "%Y%m%d %H%M%S")
    except ValueError:
        raise InputError(f"there is no event {event!r}: a name is a date, as in GW150914 or GW190521_074359") from None
    start, length = (first - _GPS_ORIGIN).total_seconds() + _LEAP_SECONDS, 1 if dated[2] else 86400
    if trigger_time is not None and not start - _NAME_SLACK <= trigger_time <= start + length + _NAME_SLACK:
        raise InputError(
            f"trigger_time is {trigger_time}, but by its name {event} merged on {first:%Y-%m-%d}, between "
            f"{start:.0f} and {start + length:.0f}. {_ONE_OF_THEM}"
        )


def is_dated(event: str) -> bool:
    """Whether ``check_event_name`` can judge this name. Any other can be checked only by asking GWOSC."""
    return bool(_DATED_NAME.fullmatch(event))


def event_time(event: str, host: str | None = None) -> float:
    """The GPS time (s) of an event such as GW150914 or GW150914-v2. ``host`` is the address of a mirror of GWOSC."""
    with _asking(f"the event {event!r}", host) as options:
        return float(_package("gwosc.datasets").event_gps(event, **options))


def check_trigger(event: str, trigger_time: float, host: str | None = None) -> None:
    """Refuse an event that GWOSC does not know, or that did not happen at ``trigger_time`` (GPS seconds)."""
    if abs((listed := event_time(event, host)) - trigger_time) > _TRIGGER_SLACK:
        raise InputError(f"trigger_time is {trigger_time}, but {event} merged at {listed}. {_ONE_OF_THEM}")


def fetch_strain(event: str, detector: str, segment: Segment, host: str | None = None) -> StrainSeries:
    """One detector's strain at 4096 Hz around ``segment``, from the release of ``event`` that its name picks.

    The download is kept in astropy's cache, unless it turns out not to be a strain file.
    """
    cache = _package("astropy.utils.data")
    with _asking(f"{detector}'s strain of {event}", host) as options:
        if detector not in (observing := _package("gwosc.datasets").event_detectors(event, **options)):
            raise InputError(
                f"{event} has no data from {detector}, only from {', '.join(sorted(observing))}: "
                f"remove [detectors.{detector}]"
            )
        url = _best_file(_package("gwosc.locate").get_event_urls(event, detector=detector, **options), segment)
        path = Path(cache.download_file(url, cache=True, show_progress=False))
        try:
            if not is_hdf5(path):
                raise ValueError(f"the reply from {url} is not an HDF5 file, but perhaps a proxy's web page")
            return read_strain(path, span=segment.wanted)
        except ValueError:
            cache.clear_download_cache(url)
            raise


def _best_file(urls: list[str], segment: Segment) -> str:
    """The shortest file that holds the segment and enough strain for a PSD, or else the longest that holds it."""
    spans = {url: _package("gwosc.utils").url_segment(url) for url in urls}
    end = segment.start_time + segment.duration
    lengths = {url: last - first for url, (first, last) in spans.items() if first <= segment.start_time and end <= last}
    if not lengths:
        raise ValueError(f"none of its {len(urls)} files holds the segment from {segment.start_time:.1f} to {end:.1f}")
    enough = min(_ENOUGH_SEGMENTS * segment.duration, max(lengths.values()))
    return min((length, url) for url, length in lengths.items() if length >= enough)[1]


def _package(name: str) -> ModuleType:
    return import_extra(name, "gwpy", "fetching an event by name")


@contextmanager
def _asking(what: str, host: str | None) -> Iterator[dict[str, Any]]:
    """The keywords for a request through gwosc. Any failure of a request or a download becomes an InputError."""
    requests = _package("requests")
    retry = _package("urllib3").Retry(**_RETRIES, respect_retry_after_header=False, raise_on_status=False)
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            session.hooks["response"].append(lambda reply, **_: reply.raise_for_status())
            yield {"session": session} | ({"host": host.rstrip("/")} if host else {})
    except InputError:
        raise
    except (OSError, HTTPException, ValueError, LookupError, TypeError, _package("tenacity").RetryError) as error:
        raise InputError(f"cannot get {what} from GWOSC: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Why a request failed, and what to do. requests keeps an HTTP status in its response, and urllib as ``code``."""
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "code", None)
    if status == 404:
        return "it is not there (HTTP 404). Check the event's name and version"
    if status:
        return f"the server is busy or refuses (HTTP {status}). Try again later, or give strain files"
    if isinstance(error, JSONDecodeError):
        return "the reply is not GWOSC's, but perhaps a proxy's web page. Without a connection, give strain files"
    return f"{error}. Without a connection, give strain files"
