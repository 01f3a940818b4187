"""Fisher matrices of many GR sources at once, for a waveform with one harmonic in detectors on the ground.

Such a signal is h = G(f) a(f) exp(-iΨ(f)) in each channel. The response G depends on the angles alone, but for the slow
turning of the Earth, and a exp(-iΨ) on the other parameters alone. So the waveform is differenced once for all
channels, and only the response is differentiated in each.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex, cos_sin, double_precision, namespace
from dephase.data.signal import ANGLES, count_of, take
from dephase.detectors.ground import GroundDetector, GroundResponse
from dephase.detectors.sites import EARTH_ROTATION, sidereal_angle
from dephase.likelihood.kernel import COMPILER_OPTIONS
from dephase.model import Model
from dephase.parameters import ALIGNED_SPINS, TIDES
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source

#: Cells evenly spaced in ln f, and the frequencies in each at which the noise is summed.
CELLS, _IN_A_CELL = 128, 32
#: A difference changes ln h by about this much, and a mass or a spin by at most the second share of its size.
_CHANGE, _RELATIVE_STEP = 0.01, 1e-5
_MOST_TRIALS = 40
#: How many sources share a band, and how many of them one compiled call takes. A CPU's must fit its cache.
_ON_CPU, _ON_GPU, _DIFFERENCED = (1024, 64), (8192, 8192), 256


def can_batch(model: Model, detectors: Sequence[Any]) -> bool:
    """Whether ``fisher_matrices`` applies."""
    return model.factorises and not any(each.in_space for each in detectors)


def differenced_names(model: Model) -> tuple[str, ...]:
    """The parameters of the waveform. ``fisher_matrices`` has these, then the ``ANGLES``, phase, distance and time."""
    tides = (name for name in TIDES if name in model.waveform.parameters)
    return ("chirp_mass", "mass_ratio", *ALIGNED_SPINS, *tides, *model.deviations)


def fisher_matrices(
    model: Model,
    detectors: Sequence[GroundDetector],
    band: tuple[float | None, float | None],
    sources: Source,
    epoch: float,
    observing: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of some of the ``sources``, and their Γ with shape (rows, parameters, parameters), until all are done.

    The sources obey GR and have their time after the ``epoch``, in GPS seconds. ``observing``, with shape (sources,
    detectors), says which detectors see each. ``band`` is in Hz, with None for a detector's default. For a deviation x
    that enters to a power p, the matrix is that of xᵖ. The last entry but one on the diagonal is (SNR/distance)².
    """
    import jax

    count, names, mass = count_of(sources), differenced_names(model), Binary(sources).total_mass
    on_cpu, steps = jax.default_backend() == "cpu", dict.fromkeys(names, 1e-30)
    size, batch = _ON_CPU if on_cpu else _ON_GPU
    # On a CPU, NumPy differences a waveform as fast as XLA does, and saves ten seconds of compiling.
    traced = model.traceable and not on_cpu
    finite_arms = [bool(each.interferometers[0].length) for each in detectors]
    responses = tuple(
        GroundResponse(each.interferometers, True, x) for each, x in zip(detectors, finite_arms, strict=True)
    )
    turned = sources["longitude"] - EARTH_ROTATION * sources["time"] - sidereal_angle(epoch)
    sources = {name: np.broadcast_to(x, count) for name, x in {**sources, "longitude": turned, "time": 0.0}.items()}
    compiled = _compiled(model if traced else None, responses)
    # Sources of like mass share a band, and the size of their steps.
    for rows in np.split(np.argsort(mass), np.arange(size, count, size)):
        f, weights = _cells(detectors, band, model.waveform.last_frequency / mass[rows[0]])
        steps = _steps(model, take(sources, rows[:8]), f[:: CELLS // 16], steps)
        padded, parts = np.resize(rows, len(rows) + -len(rows) % batch), []
        for group in np.split(padded, np.arange(0, len(padded), max(batch, _DIFFERENCED))[1:]):
            block, seen = take(sources, group), observing[group] * 1.0
            slopes = () if traced else _slopes(model, block, steps, f)
            for part in (np.s_[first : first + batch] for first in range(0, len(group), batch)):
                own = take(block, part), steps, [each[..., part, :] for each in slopes], f, weights, seen[part]
                with double_precision():
                    parts.append(np.asarray(compiled(*own)))
        yield rows, np.concatenate(parts)[: len(rows)]


def step_for(change: Callable[[float], float], step: float, degree: float) -> float:
    """A step of a parameter, which enters to this ``degree``, whose ``change`` is near 0.01. It is 1 if none shows."""
    for _ in range(_MOST_TRIALS):
        if _CHANGE / 10 < (found := change(step)) < _CHANGE * 3:
            return step
        step *= float(np.clip(_CHANGE / (found + 1e-300), 1e-6, 1e6) if np.isfinite(found) else 1e-6) ** (1 / degree)
        if step > 1e40:
            break
    return 1.0


def _cells(
    detectors: Sequence[GroundDetector], band: tuple[float | None, float | None], last: float
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz, and each detector's 4 Δf/S there, for signals that end by a frequency of ``last``."""
    bands = np.array([each.band(*band, last) for each in detectors])
    low = bands[:, 0].min()
    edges = np.geomspace(low, max(bands[:, 1].max(), 1.01 * low), CELLS * _IN_A_CELL + 1)
    fine, centres = np.sqrt(edges[1:] * edges[:-1]), edges[_IN_A_CELL // 2 :: _IN_A_CELL]
    # Noise is summed over each cell along an inspiral's spectrum, so that narrow lines count properly.
    widths = np.diff(np.clip(edges, bands[:, :1], bands.max(axis=1, keepdims=True))) * fine ** (-7 / 3)
    weights = 4 * widths / np.array([each.curve.psd(fine) for each in detectors])
    return centres, weights.reshape(len(detectors), CELLS, -1).sum(axis=2) * centres ** (7 / 3)


def _steps(model: Model, sources: Source, f: np.ndarray, earlier: Mapping[str, float]) -> dict[str, float]:
    """The step of each parameter: relative for a mass, and absolute for the others."""
    phase, size = model.phase(sources, f), np.abs(model.face_on(sources, f)[0])
    # LAL's phase is known only up to whole turns. dephase's own is continuous, and keeps its digits at any step.
    gentle = _RELATIVE_STEP if model.waveform.traceable else min(_RELATIVE_STEP, 0.1 / np.abs(phase).max())
    steps = {name: 0.1 if name in TIDES else gentle for name in earlier if name not in model.deviations}
    for name in model.deviations:

        def change(step: float, name: str = name) -> float:
            moved = {**sources, name: np.asarray(step)}
            gain = np.abs(model.face_on(moved, f)[0]) / (size + 1e-300) - (size > 0)
            return float(np.abs(model.phase(moved, f) - phase).max() + np.abs(gain).max())

        steps[name] = step_for(change, earlier[name], model.degrees.get(name, 1.0))
    return steps


def _slopes(model: Model, sources: Source, steps: Mapping[str, Array], f: Array) -> tuple[Array, Array, Array, Array]:
    """|a| and t_f with shape (sources, n), and the two parts of ∂ ln h with shape (parameters, sources, n)."""
    xp, names = namespace(f), differenced_names(model)
    # Each parameter of GR is moved both ways. A deviation is moved up from GR, which is the first row.
    ups = np.cumsum([0, *(1 if name in model.deviations else 2 for name in names)])
    downs = [0 if name in model.deviations else up + 2 for name, up in zip(names, ups, strict=False)]
    rows, moved, widths = np.eye(ups[-1] + 1)[..., None], dict(sources), []
    for name, up, down in zip(names, ups + 1, downs, strict=False):
        step = steps[name] * (sources[name] if name in names[:2] else xp.ones_like(sources[name]))
        moved[name] = sources[name] + step * (rows[up] - rows[down] * bool(down))
        if name in TIDES:
            moved[name] = xp.maximum(moved[name], 0)
        widths.append((moved[name][up] - moved[name][down]) ** model.degrees.get(name, 1.0))
    (a, phase), up, down = model.face_on(moved, f), ups[:-1] + 1, np.array(downs)
    a, width = a + 0 * phase, xp.stack(widths)[..., None]
    seen = (a[up] != 0) & (a[down] != 0)
    ratio = xp.where(seen, a[up], 1) / xp.where(seen, a[down], 1)
    gain, turn = (xp.abs(ratio) - 1) * 2 / (xp.abs(ratio) + 1), xp.angle(ratio) if xp.iscomplexobj(ratio) else 0.0
    return xp.abs(a[0]), model.time(sources, f), gain / width, (turn - (phase[up] - phase[down])) / width


@cache
def _compiled(model: Model | None, responses: tuple[GroundResponse, ...]) -> Any:
    """Γ of a block of sources. Without a ``model`` that can be traced, it takes that model's ``_slopes``."""
    import jax

    xp: Any = jax.numpy

    def matrices(sources: Source, steps: Any, slopes: Any, f: Array, weights: Array, observing: Array) -> Array:
        size, time, gain, turn = slopes if model is None else _slopes(model, sources, steps, f)

        def received(angles: Source) -> list[Array]:
            """The two parts of the whitened envelopes, and the delays, each with shape (channels, sources, n)."""
            cosine, channels = cos_sin(angles["theta_jn"])[0][..., None], []
            plus, cross = Complex((1 + cosine * cosine) / 2, 0.0), Complex(0.0, -cosine)
            for index, response in enumerate(responses):
                root = size * xp.sqrt(weights[index]) * observing[:, index, None]
                envelopes, delays = response(response.geometry(angles, xp.zeros(())), f, time, plus, cross)
                channels += [(a.real * root, a.imag * root, delay) for a, delay in zip(envelopes, delays, strict=True)]
            return [xp.stack(part) for part in zip(*channels, strict=True)]

        (real, imag, _), linear = jax.linearize(received, {name: sources[name] for name in ANGLES})
        x, y, delay = jax.vmap(linear)(dict(zip(ANGLES, xp.eye(4)[..., None] + 0 * sources["psi"], strict=True)))
        # Each channel's signal is turned to be real. Its changes are then those of ln h, times its size.
        sizes = xp.sqrt(real * real + imag * imag + 1e-280)
        along = (real * x + imag * y) / sizes, (real * y - imag * x) / sizes - 2 * pi * f * delay * sizes
        total = xp.sqrt(xp.sum(sizes * sizes, axis=0))
        # The part of an angle's change that all channels share joins the other parameters. The rest is apart from them.
        shared = [xp.sum(part * (sizes / total), axis=1) for part in along]
        apart = [part - own[:, None] * (sizes / total) for part, own in zip(along, shared, strict=True)]
        zero = xp.zeros_like(total)
        rest = (zero, -total / sources["luminosity_distance"][:, None], zero), (2 * total, zero, -2 * pi * f * total)
        common = (
            xp.concatenate([a * total, b, xp.stack(c)]) for a, b, c in zip((gain, turn), shared, rest, strict=True)
        )
        whole: Any = sum(xp.einsum("isn,jsn->sij", part, part) for part in common)
        return whole.at[:, -7:-3, -7:-3].add(sum(xp.einsum("icsn,jcsn->sij", part, part) for part in apart))

    return jax.jit(matrices, compiler_options=COMPILER_OPTIONS)
