"""When one name means different things in two events, so that they have no value of it to share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dephase.analysis.event import Event
from dephase.errors import InputError
from dephase.parameters import BIREFRINGENCE, DEVIATIONS, DISPERSION, POST_NEWTONIAN

Settings = Mapping[str, Any]
#: The coefficients that have a part with spin. For the others, both values of dchi_scales mean the same.
_WITH_SPIN = ("dchi_3", "dchi_4", "dchi_5l", "dchi_6", "dchi_7")
#: Since ln v = (ln π + ln Mf)/3, the logarithm's argument moves a constant between these two. At 2.5PN that constant
#: is a constant phase, so dchi_5l is unaffected.
_WITH_LOGARITHM = ("dchi_6", "dchi_6l")


def _fixed(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings["prior"].items() if name in DEVIATIONS and value != 0}


def _parameterisation(settings: Settings) -> str:
    model = settings.get("model", {})
    if model.get("parameterisation") != "fti":
        return "TIGER"
    return f"FTI with taper = {model['taper']:g} and cycles = {model['cycles']:g}"


def _logarithm(settings: Settings) -> str:
    own = _parameterisation(settings) == "TIGER" and settings["waveform"].get("model", "").startswith("IMRPhenomX")
    return "ln Mf, as in IMRPhenomX" if own else "ln v"


#: Each convention, the deviations whose meaning depends on it (None for all), and how to read it from the settings.
_CONVENTIONS: tuple[tuple[str, Any, Callable[[Settings], Any]], ...] = (
    ("the deviations that are fixed away from GR", None, _fixed),
    ("the definitions of their own deviations", None, lambda settings: settings.get("deviations")),
    ("the parameterisation, which sets where a dchi term ends", POST_NEWTONIAN, _parameterisation),
    ("dchi_scales", _WITH_SPIN, lambda settings: settings["waveform"]["dchi_scales"]),
    ("the logarithm that divides dchi_6 from dchi_6l", _WITH_LOGARITHM, _logarithm),
    ("the cosmology, which scales propagation", (*DISPERSION, *BIREFRINGENCE), lambda settings: settings["cosmology"]),
)


def check_conventions(events: Sequence[Event], names: Sequence[str]) -> None:
    """Refuse events in which any of ``names`` means different things. Another code's file records no convention."""
    known = [event for event in events if event.settings]
    for what, affected, read in _CONVENTIONS:
        if not (terms := [name for name in names if affected is None or name in affected]):
            continue
        for event in known[1:]:
            if (ours := read(event.settings)) != (theirs := read(known[0].settings)):
                raise InputError(
                    f"{known[0].label} and {event.label} differ in {what}: {theirs} against {ours}. So they cannot "
                    f"share a value of {', '.join(terms)}"
                )
