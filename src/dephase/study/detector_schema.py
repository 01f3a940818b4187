"""The keys of a study's [detectors]."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from dephase.detectors.ground import DETECTORS
from dephase.errors import InputError
from dephase.study.section import Positive, Section, spelt_as, validated

SPACE = ("LISA", "Taiji")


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


class GroundSection(Section):
    site: SiteSection | None = None
    minimum_frequency: Positive | None = None
    maximum_frequency: Positive | None = None
    calibration: str | None = None
    calibration_corrects: Literal["data", "template"] | None = None
    sensitivity: str | None = None
    asd: str | None = None
    psd: str | None = None
    column: int | str | None = None
    strain: str | None = None
    channel: str | None = None
    add_glitch: list[WaveletSection] | None = None
    subtract_glitch: list[WaveletSection] | None = None
    calibration_error: CalibrationErrorSection | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "GroundSection":
        if sum(source is not None for source in (self.sensitivity, self.asd, self.psd)) > 1:
            raise InputError("give only one of sensitivity, asd and psd")
        if self.column is not None and self.asd is None and self.psd is None:
            raise InputError("column picks a curve of an asd or psd file, but none is given")
        if self.calibration_corrects is not None and self.calibration is None:
            raise InputError("calibration_corrects says how to read a calibration envelope, but none is given")
        if self.channel is not None and self.strain is None:
            raise InputError("channel picks a series of a strain file, but none is given")
        return self


class SpaceSection(Section):
    sensitivity: Literal["design", "SciRDv1"] = "design"
    years: Annotated[float, Field(gt=0, le=20)] = 1.0
    foreground: bool = False
    constellation_phase: float = 0.0


def detector_sections(tables: Any) -> dict[str, Section]:
    """Each detector's checked table, by its name."""
    if not isinstance(tables, Mapping):
        raise InputError("name each detector in a heading of its own, as in [detectors.H1]")
    named = {_detector_name(name, table): table for name, table in tables.items()}
    if not named:
        raise InputError("name at least one detector, as in [detectors.H1]")
    return {
        name: validated(SpaceSection if name in SPACE else GroundSection, table, name) for name, table in named.items()
    }


def _detector_name(key: str, table: Any) -> str:
    """A built-in detector's own spelling, or the name of a new site as it was written."""
    if not (isinstance(table, Mapping) and "site" in table) or key.upper() in DETECTORS:
        try:
            return spelt_as(key, (*DETECTORS, *SPACE), "detector")
        except InputError as error:
            raise InputError(f"{error}. A detector of your own needs a site") from None
    if not re.fullmatch(r"[A-Za-z][\w+-]{0,30}", key) or key in map(str.lower, SPACE):
        raise InputError(
            f"a site's name is a letter and up to 30 letters, digits, + or -, and no mission's: not {key!r}"
        )
    return str(getattr(key, "written", key))
