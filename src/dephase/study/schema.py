"""The keys of a study, with their types, defaults and limits."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from dephase.cosmology import Cosmology
from dephase.detectors.ground import DETECTORS
from dephase.errors import InputError
from dephase.spelling import suggestion

SPACE = ("LISA", "Taiji")

Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]
EffectiveSamples = Annotated[int, Field(ge=100, le=100_000)]


def spelt_as(word: str, choices: Iterable[str], what: str) -> str:
    """The choice that a word spells, in any letter case."""
    choices = list(choices)
    for choice in choices:
        if choice.lower() == word.strip().lower():
            return choice
    raise InputError(f"unknown {what} {word!r}; {suggestion(word, choices)}")


class Section(BaseModel):
    """A table of the study."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            raise InputError(f"expected a table of keys below a [heading], not {table!r}")
        return {key: cls._tidy_value(key, value) for key, value in table.items()}

    @classmethod
    def _tidy_value(cls, key: str, value: Any) -> Any:
        if key not in cls.model_fields:
            homes = [f"[{name}]" for name, section in _SECTIONS.items() if key in section.model_fields]
            if key in ("seed", "label"):
                homes = ["the top of the file, above every [heading]"]
            hint = f"it belongs in {' or '.join(homes)}" if homes else suggestion(key, cls.model_fields)
            raise InputError(f"unknown key {key!r}; {hint}")
        kind = cls.model_fields[key].annotation
        if get_origin(kind) is Literal and isinstance(value, str):
            return spelt_as(value, get_args(kind), key)
        return int(value) if kind is int and isinstance(value, float) and value.is_integer() else value


class WaveformSection(Section):
    model: Literal["TaylorF2", "IMRPhenomD"]
    dchi_scales: Literal["nonspinning", "whole"] = "nonspinning"


class DataSection(Section):
    noise: Literal["zero", "gaussian"] = "zero"
    minimum_frequency: Positive | None = None
    maximum_frequency: Positive | None = None
    duration: Positive | None = None
    trigger_time: float | None = None
    start_time: float | None = None
    window_roll_off: Annotated[float, Field(ge=0)] | None = None
    check_noise: bool = True
    event: str | None = None
    host: str | None = None

    @field_validator("event")
    @classmethod
    def _as_gwosc_spells_it(cls, event: str | None) -> str | None:
        return event and re.sub(r"(?i)-v(?=\d+$)", "-v", re.sub(r"(?i)^gw", "GW", event.strip()))


class GroundSection(Section):
    sensitivity: str | None = None
    asd: str | None = None
    psd: str | None = None
    column: int | str | None = None
    strain: str | None = None
    channel: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "GroundSection":
        if sum(source is not None for source in (self.sensitivity, self.asd, self.psd)) > 1:
            raise InputError("give only one of sensitivity, asd and psd")
        if self.column is not None and self.asd is None and self.psd is None:
            raise InputError("column picks a curve of an asd or psd file, but none is given")
        if self.channel is not None and self.strain is None:
            raise InputError("channel picks a series of a strain file, but none is given")
        return self


class SpaceSection(Section):
    sensitivity: Literal["design", "SciRDv1"] = "design"
    years: Annotated[float, Field(gt=0, le=20)] = 1.0
    foreground: bool = False
    constellation_phase: float = 0.0


class CosmologySection(Section):
    hubble_constant: Positive = Cosmology.hubble_constant
    matter_density: Annotated[float, Field(ge=0, le=1)] = Cosmology.matter_density


class SamplerSection(Section):
    method: Literal["importance", "nested"] = "importance"
    effective_samples: EffectiveSamples = 2000
    subhypotheses: bool = False


class CampaignSection(Section):
    injections: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    mode: Literal["exact", "forecast"] = "exact"
    from_prior: bool = False
    subhypotheses: bool = True
    effective_samples: EffectiveSamples = 500
    false_alarm_probability: Probability = 0.05


class ForecastSection(Section):
    false_alarm_probability: Probability = 0.01


class Document(Section):
    """A whole study file. The values of [injection], [prior] and [test] are checked as distributions later."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    label: Annotated[str, Field(max_length=200)] | None = None
    waveform: WaveformSection
    data: DataSection = Field(default_factory=DataSection)
    detectors: dict[str, Any]
    injection: dict[str, Any] = {}
    prior: dict[str, Any]
    test: dict[str, Any] = {}
    cosmology: CosmologySection = Field(default_factory=CosmologySection)
    sampler: SamplerSection = Field(default_factory=SamplerSection)
    campaign: CampaignSection = Field(default_factory=CampaignSection)
    forecast: ForecastSection = Field(default_factory=ForecastSection)

    @field_validator("detectors")
    @classmethod
    def _each_detector(cls, tables: dict[str, Any]) -> dict[str, Section]:
        named = {spelt_as(name, (*DETECTORS, *SPACE), "detector"): table for name, table in tables.items()}
        if not named:
            raise InputError("name at least one detector, as in [detectors.H1]")
        if len(named) > 1 and named.keys() & SPACE:
            raise InputError("a detector in space must be the study's only detector")
        return {
            name: validated(SpaceSection if name in SPACE else GroundSection, table, name)
            for name, table in named.items()
        }


_SECTIONS: dict[str, type[Section]] = {
    "waveform": WaveformSection,
    "data": DataSection,
    "detectors.H1": GroundSection,
    "detectors.LISA": SpaceSection,
    "cosmology": CosmologySection,
    "sampler": SamplerSection,
    "campaign": CampaignSection,
    "forecast": ForecastSection,
}


def validated(section: type[Section], table: Any, *place: str) -> Any:
    """A section made from its table, or an InputError that names each faulty key."""
    try:
        return section.model_validate(table)
    except ValidationError as error:
        raise InputError("; ".join(_fault(details, place) for details in error.errors())) from None


def _fault(details: Any, place: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*place, *details["loc"])))
    if details["type"] == "missing":
        return f"{key} is missing" if "." in key else f"the section [{key}] is missing"
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}".removeprefix(": ")
    return f"{key}: {details['msg'].replace('Input should', 'should')}, not {details['input']!r}"
