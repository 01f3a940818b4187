"""The keys of a study's [detectors]."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dephase.detectors.ground import DETECTORS
from dephase.detectors.space import MISSIONS
from dephase.errors import InputError
from dephase.parameters import BARYCENTRE, GEOCENTRE, Frame
from dephase.study.section import Positive, Section, spelt_as, validated


class SiteSection(Section):
    latitude: float
    longitude: float
    xarm_azimuth: float
    yarm_azimuth: float
    elevation: float = 0.0
    xarm_tilt: float = 0.0
    yarm_tilt: float = 0.0
    length: Positive | None = None
    shape: Literal["L", "triangle"] = "L"


class WaveletSection(Section):
    time: float
    frequency: Positive
    quality: Annotated[float, Field(ge=0.5, le=1000)]
    snr: Annotated[float, Field(ge=0, le=1e4)]
    phase: float = 0.0


class CalibrationErrorSection(Section):
    amplitude: Annotated[list[float], Field(min_length=1, max_length=100)] = [0.0]  # noqa: RUF012 (pydantic copies it)
    phase: Annotated[list[float], Field(min_length=1, max_length=100)] = [0.0]  # noqa: RUF012


class DetectorSection(Section):
    """The keys that detectors on the ground and in space share."""

    minimum_frequency: Positive | None = None
    maximum_frequency: Positive | None = None
    sensitivity: str | None = None
    asd: str | None = None
    psd: str | None = None
    column: int | str | None = None
    strain: str | None = None
    channel: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(source is not None for source in (self.sensitivity, self.asd, self.psd)) > 1:
            raise InputError("give only one of sensitivity, asd and psd")
        if self.column is not None and self.asd is None and self.psd is None:
            raise InputError("column picks a curve of an asd or psd file, but none is given")
        if self.channel is not None and self.strain is None:
            raise InputError("channel picks a series of a strain file, but none is given")
        return self


class GroundSection(DetectorSection):
    site: SiteSection | None = None
    calibration: str | None = None
    calibration_corrects: Literal["data", "template"] | None = None
    add_glitch: list[WaveletSection] | None = None
    subtract_glitch: list[WaveletSection] | None = None
    calibration_error: CalibrationErrorSection | None = None

    @model_validator(mode="after")
    def _has_envelope(self) -> Self:
        if self.calibration_corrects is not None and self.calibration is None:
            raise InputError("calibration_corrects says how to read a calibration envelope, but none is given")
        return self


class SpaceSection(DetectorSection):
    """A key that is left out takes the mission's own value."""

    mission: str | None = None
    years: Annotated[float, Field(gt=0, le=20)] = 1.0
    years_before_merger: float | None = None
    foreground: bool = False
    constellation_phase: float | None = None
    lead: float | None = None
    arm_length: float | None = None
    metrology_noise: float | None = None
    acceleration_noise: float | None = None
    noise_kind: str | None = None
    tdi_generation: int | None = None
    t_channel: bool | None = None


def detector_sections(tables: Any) -> dict[str, Section]:
    """Each detector's checked table, by its name."""
    if not isinstance(tables, Mapping):
        raise InputError("name each detector in a heading of its own, as in [detectors.H1]")
    if not tables:
        raise InputError("name at least one detector, as in [detectors.H1]")
    sections = {}
    for key, table in tables.items():
        keys = table.keys() if isinstance(table, Mapping) else ()
        name = _detector_name(key, "site" in keys or "mission" in keys)
        in_space = name in MISSIONS or ("mission" in keys and name not in DETECTORS)
        sections[name] = validated(SpaceSection if in_space else GroundSection, table, name)
    return sections


def frame_of(sections: Mapping[str, Section]) -> Frame:
    """The names of the sky position and time: the geocentre's if any of the detectors is on the ground."""
    return BARYCENTRE if all(isinstance(section, SpaceSection) for section in sections.values()) else GEOCENTRE


def _detector_name(key: str, is_own: bool) -> str:
    """A built-in detector's own spelling, or the name of a new site or mission as it was written."""
    try:
        return spelt_as(key, (*DETECTORS, *MISSIONS), "detector")
    except InputError as error:
        if not is_own:
            raise InputError(f"{error}. A detector of your own needs a site, or a mission") from None
    if not re.fullmatch(r"[A-Za-z][\w+-]{0,30}", key):
        raise InputError(f"a detector's name is a letter and up to 30 letters, digits, + or -: not {key!r}")
    return str(getattr(key, "written", key))
