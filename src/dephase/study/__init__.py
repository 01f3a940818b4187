"""Studies: the TOML files that state a question."""

from dephase.study.catalogue import example_path, example_text, examples
from dephase.study.loading import load_study
from dephase.study.study import Study

__all__ = ["Study", "example_path", "example_text", "examples", "load_study"]
