"""A study's [deviations] and [bodies]: terms of the user's own, and what the binary is made of."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dephase.deviations.deviation import Deviation
from dephase.deviations.own import OwnDeviation
from dephase.deviations.theory import PPEAmplitude, PPEPhase
from dephase.errors import InputError
from dephase.study.section import Section

Names = Annotated[list[str], Field(max_length=20)]


class DeviationSection(Section):
    """One table [deviations.NAME]. Its parameter is NAME, unless it lists others."""

    parameters: Names | None = None
    shapes: Names | None = None
    phase: str | None = None
    amplitude: str | None = None
    ppe_phase: float | None = None
    ppe_amplitude: float | None = None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if self.model_fields_set & {"ppe_phase", "ppe_amplitude"} and len(self.model_fields_set) > 1:
            raise InputError("a ppE term has its exponent alone; give any other term a table of its own")
        return self

    def family(self, name: str) -> Deviation:
        """The deviation that this table, of a ``name``, describes."""
        try:
            if self.ppe_phase is not None:
                return PPEPhase(name, self.ppe_phase)
            if self.ppe_amplitude is not None:
                return PPEAmplitude(name, self.ppe_amplitude)
            names, shapes = (
                [each.strip().lower() for each in x] for x in (self.parameters or [name], self.shapes or [])
            )
            return OwnDeviation(*names, phase=self.phase, amplitude=self.amplitude, shapes=shapes)
        except InputError as error:
            raise InputError(f"deviations.{name}: {error}") from None


class BodiesSection(Section):
    """The keywords of ``Coupling``."""

    black_holes: list[int] | None = None
    sensitivities: list[float] | None = None
