"""The folder of ``run --each``: gr.hdf5, an ordinary result in each/NAME for each deviation, and each.json."""

import json
from pathlib import Path

from dephase.errors import InputError
from dephase.formats.results import load_result, save_result
from dephase.formats.storage import FORMAT_VERSION, to_json, write_text
from dephase.results.each import EachResult

#: It is written last, so a folder that has it is complete.
INDEX = "each.json"
FILES = (INDEX, "gr.hdf5", "each")


def save_each(result: EachResult, folder: Path, label: str) -> None:
    """Write every file. The ``label`` names the event in each of them."""
    (folder / INDEX).unlink(missing_ok=True)
    save_result(result.gr, folder / "gr.hdf5", overwrite=True, label=label)
    for name, own in result.each.items():
        save_result(own, folder / "each" / name / "result.hdf5", overwrite=True, label=label)
    write_text(folder / INDEX, to_json({"format_version": FORMAT_VERSION, **result.to_dict()}))


def load_each(folder: Path | str) -> EachResult:
    """Read back the results in the folder of ``dephase run --each``, or of one event of ``dephase catalogue``."""
    path = Path(folder, INDEX)
    try:
        index = json.loads(path.read_bytes())
        version, terms, rest = (
            index["format_version"],
            index["each"],
            [index[k] for k in ("snr", "not_selected", "failed")],
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, but this dephase reads {FORMAT_VERSION}: upgrade it")
    each = {name: load_result(Path(folder, "each", name)) for name in terms}
    return EachResult(load_result(Path(folder, "gr.hdf5")), each, *rest)
