"""A study's [injection], [prior] and [test] as distributions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dephase.cosmology import Cosmology
from dephase.data.injection import source_distributions, source_names
from dephase.deviations.deviation import Deviation
from dephase.errors import InputError
from dephase.formats.names import canonical_name
from dephase.formats.prior_files import read_fti_window, read_prior_file, without_idle_parameters
from dephase.model import Model
from dephase.parameters import DEVIATIONS, EFFECTS, Frame, chirp_mass_and_ratio
from dephase.priors import Constraint, DeltaFunction, Distribution, as_distribution
from dephase.priors.automatic import Automatic, prior_entry
from dephase.priors.prior import check_name
from dephase.priors.source_frame import unredshifted
from dephase.spelling import suggestion
from dephase.study.physical_units import as_sampled
from dephase.study.schema import WaveformSection

Entries = dict[str, Distribution]
_ZERO = DeltaFunction(0.0)
#: What stands for a [prior] that is left out.
_AUTOMATIC = dict.fromkeys(("chirp_mass", "mass_ratio", "luminosity_distance"), "auto")


def _parsed(section: str, table: Mapping[str, Any], cosmology: Cosmology) -> Entries:
    for name, value in table.items():
        if isinstance(value, bool | list | dict):
            raise InputError(f'{section}.{name} must be a number or a distribution such as "Uniform(0, 1)"')
    read = as_distribution if section == "injection" else prior_entry
    entries = dict(as_sampled(name, read(f"{section}.{name}", value, cosmology)) for name, value in table.items())
    if len(entries) < len(table):
        raise InputError(f"[{section}] gives one term of dispersion twice, under different names")
    return entries


def source_entries(table: Mapping[str, Any], cosmology: Cosmology) -> Entries:
    """The [injection], without its model. ``data.injection`` checks its names against that model."""
    entries = _parsed("injection", {name: value for name, value in table.items() if name != "model"}, cosmology)
    for name, entry in entries.items():
        if isinstance(entry, Constraint):
            raise InputError(f"injection.{name} cannot be a Constraint; give a number or a distribution")
    if entries and len(masses := unredshifted(entries)) > 2:
        raise InputError(f"[injection] has {', '.join(masses)}, but two fix the masses")
    return entries


def check_source(entries: Entries, model: Model, frame: Frame) -> None:
    """Refuse an [injection] that this model cannot make."""
    for name in entries:
        check_name(name, source_names(model, frame), frame, "[injection]", model.name)
    try:
        chirp_mass_and_ratio({name: float(entry.quantile(0.5)) for name, entry in unredshifted(entries).items()})
    except InputError as error:
        raise InputError(f"[injection] needs both masses: {error}") from None
    if len(entries.keys() & {"snr", "luminosity_distance", "redshift"}) != 1:
        raise InputError("[injection] needs exactly one of snr, luminosity_distance and redshift")
    source_distributions(model, entries, frame, None)


def prior_entries(
    prior: Mapping[str, Any], test: Mapping[str, Any], folder: Path, cosmology: Cosmology, families: Sequence[Deviation]
) -> tuple[Entries, Entries]:
    """(the GR hypothesis, the free deviations). A prior file's free deviations are tested; the study's own keys win.

    ``families`` are the study's own deviations. The priors of their shapes may stand in either section.
    """
    known = (*DEVIATIONS, *(name for family in families for name in family.names))
    shapes = {name for family in families for name in family.shape_names}
    given = {**({} if prior.keys() - shapes else _AUTOMATIC), **prior, **{n: x for n, x in test.items() if n in shapes}}
    own = _parsed("prior", {name: value for name, value in given.items() if name != "file"}, cosmology)
    tested = _parsed("test", {name: value for name, value in test.items() if name not in shapes}, cosmology)
    if automatic := [name for name in shapes if isinstance(own.get(name), Automatic)]:
        raise InputError(f'{automatic[0]} is a shape, so it needs a range or a number and not "auto"')
    for name, entry in tested.items():
        if name not in known:
            hint = f"did you mean {meant!r}?" if (meant := canonical_name(name)) in DEVIATIONS else None
            if name in ("dchi_5", "dispersion_2", "ppe_0"):
                hint = "such a term is a constant phase or delay, which cannot be measured"
            raise InputError(f"[test] has {name!r}, which is not a deviation; {hint or suggestion(name, known)}")
        if name in own:
            raise InputError(f"{name} is in both [prior] and [test]")
        if isinstance(entry, Constraint):
            raise InputError(f"test.{name} needs a distribution, not a Constraint")
    for name, entry in own.items():
        if name in known and name not in EFFECTS and not isinstance(entry, DeltaFunction):
            raise InputError(f"[prior] is the GR hypothesis: move {name} to [test], or fix it at a number")
    entries = without_idle_parameters(_file_entries(prior.get("file"), folder, own) | own | tested)
    free = {n: d for n, d in entries.items() if n in known and n not in own and not isinstance(d, DeltaFunction)}
    return {n: d for n, d in entries.items() if n not in free and not (n in known and d == _ZERO)}, free


def fti_settings(waveform: WaveformSection, prior: Mapping[str, Any], folder: Path) -> dict[str, float] | None:
    """The keywords of ``FTI``, or None for TIGER's terms. A prior file that has FTI's window asks for FTI."""
    window = read_fti_window(path_in(folder, str(prior["file"]))) if "file" in prior else {}
    window |= {key: value for key in ("taper", "cycles") if (value := getattr(waveform, f"fti_{key}"))}
    if window and waveform.parameterisation == "tiger":
        raise InputError('the study or its prior file sets the window of FTI, but parameterisation is "tiger"')
    if not window and waveform.parameterisation != "fti":
        return None
    return window | waveform.model_dump(include={"reference_frequency"}, exclude_none=True)


def _file_entries(file: Any, folder: Path, own: Entries) -> Entries:
    """A prior file's entries, less the precessing spins if the study gives both aligned ones."""
    if file is None:
        return {}
    replaced = ("a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl") if {"chi_1", "chi_2"} <= own.keys() else ()
    return {name: d for name, d in read_prior_file(path_in(folder, str(file))).items() if name not in replaced}


def path_in(folder: Path, written: str) -> Path:
    """A path of a study, which is relative to the study's file and may have been written on Windows."""
    return folder / Path(written.replace("\\", "/")).expanduser()
