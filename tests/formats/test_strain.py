import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from shortcuts import stacked

from dephase.errors import InputError
from dephase.formats.strain import observe, read_strain
from dephase.study import example_path, load_study

START = 1126259446
VALUES = 1e-21 * np.random.default_rng(0).standard_normal(32 * 4096)


def write_gwosc_hdf5(path, detector, scale=1):
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file["strain/Strain"] = scale * VALUES
        file["strain/Strain"].attrs.update(Xstart=START, Xspacing=1 / 4096, Xunits="second", Yunits="")
    return path


def test_every_public_file_reads_as_in_gwpy(shared):
    timeseries = pytest.importorskip("gwpy.timeseries")
    for path in sorted((shared / "data/strain").iterdir()):
        series = read_strain(path)
        site, start = path.name[2:4], int(path.name.split("-")[2])
        assert (series.detector, series.start, series.end, series.rate) == (site, start, start + 32, 4096)
        if path.suffix == ".gz":
            expected = np.loadtxt(path)
        elif path.suffix == ".hdf5":
            expected = timeseries.TimeSeries.read(path, format="hdf5.gwosc").value
        else:
            channel = "GWOSC-4KHZ_R1_STRAIN" if "GWOSC" in path.name else "LOSC-STRAIN"
            expected = timeseries.TimeSeries.read(path, f"{site}:{channel}").value
        np.testing.assert_array_equal(series.values, expected)


@pytest.mark.parametrize("name", ["series.hdf5", "series.gwf", "series.txt", "series.csv", None])
def test_what_gwpy_holds_and_writes(tmp_path, name):
    timeseries = pytest.importorskip("gwpy.timeseries")
    series = timeseries.TimeSeries(VALUES, t0=START, sample_rate=4096, name="H1:TEST", channel="H1:TEST")
    if name:
        series.write(tmp_path / name)
    expected = observe({"H1": write_gwosc_hdf5(tmp_path / "gwosc.hdf5", "H1")}, START + 16.4)
    data = observe({"h1": tmp_path / name if name else series}, START + 16.4)
    np.testing.assert_allclose(stacked(data, "strain"), stacked(expected, "strain"), rtol=1e-12)


def test_only_the_wanted_part_of_a_long_file_is_read(tmp_path):
    with h5py.File(path := tmp_path / "long.hdf5", "w") as file:
        file.create_dataset("strain/Strain", (2**40,), "f8", chunks=(4096,)).attrs.update(Xstart=0, Xspacing=1 / 4096)
    series = read_strain(path, span=(100, 110))
    assert (series.start, series.end) == (100, 110)
    with pytest.raises(InputError, match="over the limit"):
        read_strain(path)
    with pytest.raises(InputError, match="trigger_time is outside"):
        read_strain(path, span=(-20, -10))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1e-21\n2e-21\n", "two columns"),
        ("a.txt", "# 4 samples per second\n# starting GPS 10 duration 1\n1e-21\n2e-21\n", "announces 1 s at 4 Hz"),
        ("a.txt", "0 1e-21\n1 1e-21\n3 1e-21\n", "not evenly spaced"),
        ("a.gwf", "<html>Not found</html>", "not a frame file"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_strain(tmp_path / name)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (path := tmp_path / "a.gwf").write_text("IGWD")
    monkeypatch.setitem(sys.modules, "lalframe", None)
    with pytest.raises(InputError, match=r'pip install "\.\[gwpy\]"'):
        read_strain(path)


def with_masks(path, quality=127, injections=31, second=15):
    """A file whose masks are sound, but for these values in one second."""
    with h5py.File(write_gwosc_hdf5(path, "H1"), "r+") as file:
        for name, value, sound in (("simple/DQmask", quality, 127), ("injections/Injmask", injections, 31)):
            file[f"quality/{name}"] = np.where(np.arange(32) == second, value, sound).astype("u4")
    return path


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"quality": 0}, "not observing"),
        ({"quality": 125}, "category 1"),
        ({"quality": 123}, "category 2"),
        *(({"injections": 31 - 2**bit}, "hardware injection") for bit in (0, 1, 2, 4)),
    ],
)
def test_flagged_strain_is_refused_in_the_segment_and_skipped_around_it(tmp_path, masks, message):
    with pytest.raises(InputError, match=f"H1 is flagged .* from {START + 15} to {START + 16}: .*{message}"):
        observe({"H1": with_masks(tmp_path / "a.hdf5", **masks)}, START + 16.4)
    data = observe({"H1": with_masks(tmp_path / "b.hdf5", **masks, second=5)}, START + 16.4)
    assert data.observations[0].detector.curve.name == "estimated from 16 stretches"


def test_harmless_flags_change_nothing(tmp_path):
    data = observe({"H1": with_masks(tmp_path / "a.hdf5", quality=7, injections=23)}, START + 16.4)
    assert data.observations[0].detector.curve.name == "estimated from 21 stretches"


def test_the_masks_of_a_frame_are_read(tmp_path):
    timeseries = pytest.importorskip("gwpy.timeseries")
    channels = timeseries.TimeSeriesDict()
    for ending, values in {"STRAIN": VALUES, "INJMASK": np.where(np.arange(32) == 15, 22, 23).astype("i4")}.items():
        name = f"H1:GWOSC-4KHZ_R1_{ending}"
        channels[name] = timeseries.TimeSeries(values, t0=START, sample_rate=values.size / 32, name=name, channel=name)
    channels.write(tmp_path / "a.gwf")
    (flag,) = read_strain(tmp_path / "a.gwf").flags
    assert (flag.start, flag.end) == (START + 15, START + 16)
    assert "NO_CBC_HW_INJ" in flag.reason


@pytest.fixture
def gwosc_stand_in(tmp_path, monkeypatch):
    """A loopback server that answers as version 2 of GWOSC's API. No other host can be reached.

    Version n of GW150914 has n times the strain. ``faults`` maps the end of a route to a status or a body to send.
    """
    pytest.importorskip("gwpy")
    faults = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = self.path.partition("?")[0]
            detector, version = "L1" if "L1" in self.path else "H1", 2 if "-v2" in route else 3
            if fault := next((fault for end, fault in faults.items() if route.endswith(end)), None):
                return self.reply(fault, b"") if isinstance(fault, int) else self.reply(200, fault)
            if "GW150914" not in route:
                return self.reply(404, b"")
            if route.endswith(".hdf5"):
                return self.reply(200, write_gwosc_hdf5(tmp_path / "served.hdf5", detector, version).read_bytes())
            files = [
                {"download_url": f"{host}/GW150914-v{version}/{detector[0]}-{detector}_X-{span}.hdf5"}
                for span in (f"{START - 2032}-4096", f"{START}-32")
            ]
            event = {"gps": 1126259462.4, "version": version, "detectors": ["H1", "L1"]}
            content = {"results": files, "num_pages": 1, "next": None} if route.endswith("strain-files") else event
            self.reply(200, json.dumps(content).encode())

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Retry-After", "3600")
            self.end_headers()
            self.wfile.write(body)

    resolve = socket.getaddrinfo

    def loopback_only(name, *arguments, **options):
        assert name == "127.0.0.1", f"a request went to {name}"
        return resolve(name, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("gwosc.api.v2.JSON_CACHE", {})
    server = HTTPServer(("127.0.0.1", 0), Handler)
    host = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    from astropy.config import set_temp_cache

    def data(*overrides):
        return load_study(example_path("real-event"), [f"data.host={host}", *overrides]).data()

    with set_temp_cache(tmp_path):
        yield SimpleNamespace(data=data, faults=faults)
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("event", "version"), [("GW150914", 3), ("GW150914-v2", 2), ("gw150914-V2", 2)])
def test_an_event_by_name(gwosc_stand_in, tmp_path, event, version):
    gwosc_stand_in.faults["4096.hdf5"] = 404  # the short file is enough
    data = gwosc_stand_in.data(f"data.event={event}", "data.trigger_time=")
    own = write_gwosc_hdf5(tmp_path / "own.hdf5", "L1", version)
    expected = observe({"L1": own}, 1126259462.4, maximum_frequency=500)
    assert (data.epoch, data.instrument.channels) == (1126259462.4, ("H1", "L1"))
    np.testing.assert_allclose(stacked(data, "strain")[1], stacked(expected, "strain")[0], rtol=1e-12)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.event=GW151226"], "GW151226 merged on 2015-12-26"),
        (["data.event=GW150914_095145"], "GW150914_095145 merged on"),
        (["data.event=GW999999"], "no event 'GW999999'"),
        (["data.event=GW150915", "data.trigger_time="], "cannot get the event 'GW150915'.*404"),
        (["data.event=first"], "cannot get the event 'first'.*404"),
        (["data.trigger_time=1126259470"], "GW150914 merged at 1126259462.4"),
        (["detectors.V1.sensitivity=estimate"], "no data from V1, only from H1, L1"),
    ],
)
def test_a_study_that_contradicts_its_event_is_refused(gwosc_stand_in, overrides, message):
    with pytest.raises(InputError, match=message):
        gwosc_stand_in.data(*overrides)


@pytest.mark.parametrize(
    ("route", "fault", "message"),
    [
        ("GW150914", 429, "busy .*429"),
        ("strain-files", 503, "busy .*503"),
        ("strain-files", b"<html>Sign in</html>", "web page"),
        (".hdf5", 404, "not there .*404"),
        (".hdf5", 429, "busy .*429"),
        (".hdf5", 503, "busy .*503"),
        (".hdf5", b"<html>Sign in</html>", "web page"),
    ],
)
def test_a_failed_download_is_a_plain_error_and_is_not_remembered(gwosc_stand_in, route, fault, message):
    gwosc_stand_in.faults[route] = fault
    with pytest.raises(InputError, match=f"cannot get .* from GWOSC: .*{message}"):
        gwosc_stand_in.data()
    gwosc_stand_in.faults.clear()
    assert gwosc_stand_in.data().instrument.channels == ("H1", "L1")
