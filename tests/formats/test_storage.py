import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dephase.errors import InputError
from dephase.formats.storage import atomic, changes, check_folder, claim_folder, to_json

SETTINGS = {"seed": 1, "prior": {"mass_1": "Uniform(1, 7)", "chi_1": 0.0}}
NESTED = st.recursive(
    st.floats() | st.text(max_size=3) | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


@given(NESTED)
def test_json_is_strict_and_equal_to_itself_once_stored(value):
    stored = json.loads(to_json(value), parse_constant=pytest.fail)
    assert changes(stored, json.loads(to_json(stored))) == []


def test_numpy_values_become_plain_ones():
    values = {"a": np.array([1.5, np.inf]), "b": np.float32("nan"), "c": np.bool_(True)}
    assert json.loads(to_json(values)) == {"a": [1.5, None], "b": None, "c": True}


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_changed_study_is_refused_naming_each_change(tmp_path):
    claim_folder(tmp_path, "run", SETTINGS)
    claim_folder(tmp_path, "run", SETTINGS)
    with pytest.raises(InputError) as refusal:
        claim_folder(tmp_path, "run", {"seed": 1, "prior": {"mass_1": "Uniform(1, 8)"}})
    assert 'prior.mass_1 was "Uniform(1, 7)", is now "Uniform(1, 8)"' in str(refusal.value)
    assert "prior.chi_1 was 0.0, is now unset" in str(refusal.value)
    check_folder(tmp_path, "run", SETTINGS)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("result.hdf5", "theirs", "no record"),
        ("run-settings.json", "[1", "damaged"),
        ("run-settings.json", '{"format_version": 2, "settings": {}}', "format version 2"),
    ],
)
def test_results_of_unknown_origin_are_kept(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        claim_folder(tmp_path, "run", SETTINGS, "result.hdf5")
    assert (tmp_path / name).read_text() == text


def test_a_file_cannot_be_the_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        check_folder(tmp_path / "file" / "inside", "run", SETTINGS)
