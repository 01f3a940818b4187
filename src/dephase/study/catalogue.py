"""The commented example studies that come with dephase."""

from pathlib import Path

from dephase.errors import InputError
from dephase.spelling import suggestion

_FOLDER = Path(__file__).parent / "examples"


def examples() -> dict[str, str]:
    """Each example's name and the question that it asks, which is its first line."""
    names = sorted(path.stem for path in _FOLDER.glob("*.toml"))
    return {name: example_text(name).partition("\n")[0].removeprefix("# ") for name in names}


def example_path(name: str) -> Path:
    """Where an example is installed."""
    paths = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
    if name.lower() not in paths:
        raise InputError(f"there is no example {name!r}; {suggestion(name, paths)}")
    return paths[name.lower()]


def example_text(name: str) -> str:
    """An example's TOML, with its comments."""
    return example_path(name).read_text(encoding="utf-8")
