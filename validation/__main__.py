"""``python -m validation NAME...``: run long checks and print their figures. The exit code is 1 if one fails."""

import argparse
import os
import sys
from pathlib import Path


def main() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from dephase import InputError
    from validation import (
        exact_rows,
        hard_cases,
        impostors,
        invariants,
        lisa_harmonics,
        lisa_posteriors,
        noisy_runs,
        open_data,
        populations,
        precessing,
        precessing_modes,
        published,
        random_studies,
    )
    from validation.harness import ROOT, carry_out, code_version

    modules = (
        exact_rows,
        hard_cases,
        invariants,
        random_studies,
        noisy_runs,
        lisa_posteriors,
        open_data,
        populations,
        precessing,
        precessing_modes,
        published,
        impostors,
        lisa_harmonics,
    )
    known = {name: validation for module in modules for name, validation in module.VALIDATIONS.items()}
    parser = argparse.ArgumentParser(
        "python -m validation",
        description="Long checks of accuracy. A check resumes where it stopped, unless the code has changed.",
        epilog="\n".join(f"  {name:<21}{validation.about}" for name, validation in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help='checks from the list below, or "all"')
    parser.add_argument("--limit", type=int, metavar="N", help="only N cases of each, spread over its list")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes (default: 1)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the cases here, and reuse them whatever the code")
    options = parser.parse_args()
    if not options.names:
        parser.print_help()
        return 0
    if unknown := set(options.names) - {*known, "all"}:
        parser.error(f"there is no check {min(unknown)!r}; the checks are {', '.join(known)}")
    if options.workers < 1 or (options.limit is not None and options.limit < 1):
        parser.error("--workers and --limit must be 1 or more")
    folder = options.out or ROOT / "results" / "validation" / code_version()
    failed = []
    for name in known if "all" in options.names else options.names:
        try:
            summary = carry_out(known[name], folder / name, options.limit, options.workers)
        except InputError as error:
            parser.error(str(error))
        print(f"== {name}\n{summary}\n", flush=True)
        failed += [name] if any(check.mark == "caution" for check in summary.checks) else []
    print(f"Not met: {', '.join(failed)}." if failed else "Every check is met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
