import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pytest

from dephase.errors import InputError
from dephase.formats.strain import observe, read_strain
from dephase.study import example_path, load_study

START = 1126259446
VALUES = 1e-21 * np.random.default_rng(0).standard_normal(32 * 4096)


def write_gwosc_hdf5(path, detector):
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file["strain/Strain"] = VALUES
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
    np.testing.assert_allclose(data.strain, expected.strain, rtol=1e-12)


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


@pytest.fixture
def gwosc_stand_in(tmp_path, monkeypatch):
    """The address of a loopback server that answers as version 2 of GWOSC's API. No other host can be reached."""
    pytest.importorskip("gwpy")
    event = {"shortName": "GW150914-v3", "gps": 1126259462.4, "version": 3, "catalog": "GWTC-1-confident"}
    event |= {"name": "GW150914", "detectors": ["H1", "L1"], "run": "O1"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = self.path.partition("?")[0]
            detector = "L1" if "L1" in self.path else "H1"
            file = {
                "gps_start": START,
                "duration": 32,
                "download_url": f"{host}/{detector[0]}-{detector}_X-{START}-32.hdf5",
            }
            lists = {"event-versions": [event], "strain-files": [file], "runs": [], "catalogs": []}
            if route.endswith(".hdf5"):
                body = write_gwosc_hdf5(tmp_path / "served.hdf5", detector).read_bytes()
            elif (last := route.rsplit("/")[-1]) in lists:
                body = json.dumps({"results": lists[last], "num_pages": 1, "next": None}).encode()
            elif last.startswith("GW150914"):
                body = json.dumps(event).encode()
            else:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    resolve = socket.getaddrinfo

    def loopback_only(name, *arguments, **options):
        assert name == "127.0.0.1", f"a request went to {name}"
        return resolve(name, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    host = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    from astropy.config import set_temp_cache

    with set_temp_cache(tmp_path):
        yield host
    server.shutdown()
    server.server_close()


def test_an_event_by_name(gwosc_stand_in, tmp_path):
    overrides = [f"data.host={gwosc_stand_in}", "data.trigger_time="]
    data = load_study(example_path("real-event"), overrides).data()
    expected = observe({"L1": write_gwosc_hdf5(tmp_path / "own.hdf5", "L1")}, 1126259462.4, maximum_frequency=500)
    assert (data.epoch, data.instrument.channels) == (1126259462.4, ("H1", "L1"))
    np.testing.assert_allclose(data.strain[1], expected.strain[0], rtol=1e-12)
    with pytest.raises(InputError, match="cannot get the event 'GW000000'"):
        load_study(example_path("real-event"), [*overrides, "data.event=GW000000"])
