"""A study's [detectors] as instruments, noise curves and calibration envelopes."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from dephase.data.artefacts import Wavelet, miscalibrated, with_glitches
from dephase.data.observation import Data
from dephase.detectors.ground import detector
from dephase.detectors.network import Network
from dephase.detectors.noise import NoiseCurve, check_band, design_curve
from dephase.detectors.sites import Site
from dephase.detectors.space import MISSIONS, Mission
from dephase.errors import InputError
from dephase.formats.noise_curves import read_envelope, read_noise_curve
from dephase.study.detector_schema import DetectorSection, SpaceSection
from dephase.study.hypotheses import path_in
from dephase.study.schema import DataSection
from dephase.study.section import spelt_as

ESTIMATE = "estimate"  # the sensitivity of a detector whose noise is estimated from its strain
_DEFAULT_SENSITIVITY = "O4"


class Detectors:
    """The tables of a study's detectors, with their files of noise and calibration read."""

    def __init__(self, tables: Mapping[str, Any], data: DataSection, folder: Path, observed: bool) -> None:
        self.tables, self._folder = tables, folder
        ground = {name: table for name, table in tables.items() if not isinstance(table, SpaceSection)}
        self._missions = {name: self._mission(name, table) for name, table in tables.items() if name not in ground}
        self.sites = {name: Site(**table.site.model_dump()) for name, table in ground.items() if table.site}
        #: Each ground detector's own band in Hz, with None for an end that it shares with the others.
        self.bands = {name: (table.minimum_frequency, table.maximum_frequency) for name, table in ground.items()}
        #: Each ground detector's noise, unless that is to be estimated from its strain.
        self.curves = {name: curve for name, table in ground.items() if (curve := self._curve(name, table, observed))}
        self.envelopes = {
            name: read_envelope(path_in(folder, table.calibration), table.calibration_corrects or "data")
            for name, table in ground.items()
            if table.calibration
        }
        for name, (own_low, own_high) in self.bands.items():
            low, high = own_low or data.minimum_frequency, own_high or data.maximum_frequency
            if (high or float("inf")) <= (low or 0):
                raise InputError(f"the band of {name}, from {low:g} to {high:g} Hz, is empty")
            if name in self.curves:
                check_band(name, self.curves[name], low, high)

    def instrument(self) -> Network:
        """All of them. Every ground detector must have a curve."""
        return Network(tuple(self._missions.get(name) or self._on_ground(name) for name in self.tables))

    def strain_file(self, name: str) -> Path:
        """The file of a detector's recorded series."""
        return path_in(self._folder, self.tables[name].strain)

    def with_artefacts(self, data: Data) -> Data:
        """The data with the tables' errors of calibration, and with their glitches added or subtracted."""
        ground = {name: table for name, table in self.tables.items() if name not in self._missions}
        errors = {name: (x.amplitude, x.phase) for name, table in ground.items() if (x := table.calibration_error)}
        data = miscalibrated(data, errors)
        for key, sign in (("add_glitch", 1), ("subtract_glitch", -1)):
            glitches = {
                name: [Wavelet(**x.model_dump()) for x in getattr(table, key) or ()] for name, table in ground.items()
            }
            data = with_glitches(data, glitches, sign) if any(glitches.values()) else data
        return data

    def noise_settings(self, name: str) -> dict[str, str]:
        """What tells a detector's noise and calibration from any other's, beyond the keys of its table."""
        settings, mission = {}, self._missions.get(name)
        curve = mission.noise if mission else self.curves.get(name)
        if curve and (digest := curve.describe().get("sha256")):
            settings["sha256"] = digest
        else:
            settings["sensitivity"] = "design" if mission else curve.name if curve else ESTIMATE
        if name in self.envelopes:
            settings["calibration_sha256"] = self.envelopes[name].digest
        return settings

    def _on_ground(self, name: str) -> Any:
        low, high = self.bands[name]
        return detector(
            name, self.curves[name], site=self.sites.get(name), minimum_frequency=low, maximum_frequency=high
        )

    def _mission(self, name: str, table: SpaceSection) -> Mission:
        design = spelt_as(table.mission or name, MISSIONS, "mission")
        if table.sensitivity is not None:
            spelt_as(table.sensitivity, ("design", *["SciRDv1"] * (design == "LISA")), f"sensitivity of {design}")
        if (noise := self._file(table)) and (table.metrology_noise or table.acceleration_noise):
            raise InputError(f"give {name}'s noise as a file or as levels, not both")
        own = table.model_dump(include={field.name for field in fields(Mission)}, exclude_none=True)
        return MISSIONS[design](name=name, noise=noise, **own)

    def _file(self, table: DetectorSection) -> NoiseCurve | None:
        if file := table.asd or table.psd:
            return read_noise_curve(path_in(self._folder, file), "asd" if table.asd else "psd", table.column)
        return None

    def _curve(self, name: str, table: Any, observed: bool) -> NoiseCurve | None:
        if curve := self._file(table):
            return curve
        sensitivity = table.sensitivity or (ESTIMATE if observed else _DEFAULT_SENSITIVITY)
        return None if observed and sensitivity.lower() == ESTIMATE else design_curve(sensitivity, name)
