"""Every deviation alone, as the LVK tests them, sharing the work done for GR."""

from collections.abc import Callable, Mapping
from typing import Any

from dephase.analysis.ranges import uncut
from dephase.analysis.regimes import regime_of, regime_snrs
from dephase.analysis.run import Question
from dephase.analysis.vetting.vet import Vetter
from dephase.data.observation import Data
from dephase.errors import ComputationError, InputError
from dephase.evidence.inference import Sampling, restricted, solving
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.each import EachResult


def run_each(
    model: Model,
    data: Data,
    prior: Prior | Mapping[str, Any],
    *,
    seed: int = 0,
    sampler: str = "importance",
    effective_samples: int = 2000,
    use_injection: bool = True,
    vet: bool = True,
    minimum_snr: float = 0.0,
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> EachResult:
    """Test each free deviation with the others held at zero. The arguments are those of ``run``.

    GR is computed once, and each test starts from its posterior but still searches its own whole prior. A deviation is
    left out, with the reason, if its test fails or if the part of the signal that it changes has an SNR below
    ``minimum_snr``. ``threads`` limits the cores used (default: all); no number depends on it.
    """
    question = Question.of(
        model, data, prior, Sampling(seed, sampler, effective_samples, use_injection, threads, progress)
    )
    if not question.free:
        raise InputError("there is no deviation to test: give at least one a range")
    question.check_size(1 + len(question.free))
    results, not_selected, failed = {}, {}, {}
    with solving(model, data, question.sampling) as solver:
        prior, gr = uncut(solver, question.prior, (), question.automatic)
        solver.check_length([gr])
        snrs = regime_snrs(model, solver.data, gr)
        for name in question.free:
            if (snr := snrs[regime := regime_of(name)]) < minimum_snr:
                not_selected[name] = f"the {regime} SNR is {snr:.1f}, below {minimum_snr:g}"
                continue
            try:
                own, test = uncut(solver, prior, (name,), question.automatic)
                solver.check_length([gr, test])
            except (ComputationError, InputError) as error:
                failed[name] = str(error)
                continue
            results[name] = question.answered({(): (prior, gr), (name,): (own, test)}, restricted(model, own, (name,)))
    alone = question.answered({(): (prior, gr)}, restricted(model, prior, ()))
    found = EachResult(alone, results, snrs, not_selected, failed)
    return (
        found.mapped(Vetter(model, solver.data, alone, question.sampling).vetted) if vet and data.is_recorded else found
    )
