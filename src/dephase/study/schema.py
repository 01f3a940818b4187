"""The keys of a study, with their types, defaults and limits."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from dephase.cosmology import Cosmology
from dephase.study.detector_schema import GroundSection, SpaceSection, detector_sections
from dephase.study.own_deviations import BodiesSection, DeviationSection
from dephase.study.section import HOMES, Positive, Section

Probability = Annotated[float, Field(gt=0, lt=1)]
EffectiveSamples = Annotated[int, Field(ge=100, le=100_000)]


class WaveformSection(Section):
    model: str
    reference_frequency: Positive | None = None
    options: dict[str, int | float | bool] | None = None
    dchi_scales: Literal["nonspinning", "whole"] = "nonspinning"
    parameterisation: Literal["tiger", "fti"] | None = None
    fti_taper: Positive | None = None
    fti_cycles: Positive | None = None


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


class CosmologySection(Section):
    hubble_constant: Positive = Cosmology.hubble_constant
    matter_density: Annotated[float, Field(ge=0, le=1)] = Cosmology.matter_density


class SamplerSection(Section):
    method: Literal["importance", "nested"] = "importance"
    effective_samples: EffectiveSamples = 2000
    subhypotheses: bool = False
    use_injection: bool = True
    vet: bool = True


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
    injection: dict[str, Any] = Field(default_factory=dict)
    prior: dict[str, Any] = Field(default_factory=dict)
    test: dict[str, Any] = Field(default_factory=dict)
    deviations: dict[str, DeviationSection] | None = None
    bodies: BodiesSection | None = None
    cosmology: CosmologySection = Field(default_factory=CosmologySection)
    sampler: SamplerSection = Field(default_factory=SamplerSection)
    campaign: CampaignSection = Field(default_factory=CampaignSection)
    forecast: ForecastSection = Field(default_factory=ForecastSection)

    @field_validator("detectors", mode="before")
    @classmethod
    def _each_detector(cls, tables: dict[str, Any]) -> dict[str, Section]:
        return detector_sections(tables)


HOMES |= {
    "waveform": WaveformSection,
    "data": DataSection,
    "detectors.H1": GroundSection,
    "detectors.LISA": SpaceSection,
    "bodies": BodiesSection,
    "cosmology": CosmologySection,
    "sampler": SamplerSection,
    "campaign": CampaignSection,
    "forecast": ForecastSection,
}
