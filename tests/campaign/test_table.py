import resource
from contextlib import contextmanager

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dephase.campaign.table import FILE_NAME, Table, locked, read_rows
from dephase.errors import InputError

FAILED = {"injection": 2, "error": 'ValueError: a, "b" ≠ c', "snr": 8.0}
ROWS = [{"injection": i, "error": "", "snr": 10 + i / 3, "ln_odds": -0.1 * i} for i in (0, 1, 3, 4)]


def stored(folder, rows):
    table = Table(folder)
    for row in rows:
        table.store(row)
    return table


@contextmanager
def disk_with_room_for(size):
    """The kernel cuts a write short at this size and refuses the next, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@given(st.permutations([*ROWS, FAILED]))
def test_the_file_is_the_same_in_any_order_of_arrival(tmp_path_factory, rows):
    folders = [tmp_path_factory.mktemp("table") for _ in range(2)]
    for folder, order in zip(folders, (rows, [*ROWS, FAILED]), strict=True):
        stored(folder, order).tidy()
    assert (folders[0] / FILE_NAME).read_bytes() == (folders[1] / FILE_NAME).read_bytes()
    assert read_rows(folders[0]) == [*ROWS[:2], FAILED, *ROWS[2:]]


def test_pandas_opens_it_while_it_is_being_written(tmp_path):
    stored(tmp_path, [FAILED, *ROWS])
    frame = pd.read_csv(tmp_path / FILE_NAME, index_col="injection")
    assert frame.error.dropna().to_dict() == {2: FAILED["error"]}
    assert frame.ln_odds[4] == -0.4


@pytest.mark.parametrize("row", [ROWS[2], ROWS[2] | {"new_column": 1.0}])
def test_a_full_disk_loses_nothing(tmp_path, row):
    table = stored(tmp_path, ROWS[:2])
    before = table.path.read_bytes()
    with pytest.raises(OSError, match="too large"), disk_with_room_for(len(before) + 9):
        table.store(row)
    assert table.path.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == [FILE_NAME]


def test_a_line_cut_by_a_power_failure_is_computed_again(tmp_path):
    path = stored(tmp_path, ROWS[:3]).path
    path.write_bytes(path.read_bytes()[:-4])
    assert list(Table(tmp_path).failed) == [0, 1]
    stored(tmp_path, ROWS[2:])
    assert read_rows(tmp_path) == ROWS


def test_a_retried_failure_is_replaced(tmp_path):
    stored(tmp_path, [ROWS[0], FAILED, ROWS[1] | {"injection": 2}])
    assert [row["error"] for row in read_rows(tmp_path)] == ["", ""]


@pytest.mark.parametrize(("old", "new"), [(",", ";"), ("\n1,", "\n0,"), ("-0.1", "x"), (",-0.1", "")])
def test_an_edited_table_is_refused_and_kept(tmp_path, old, new):
    path = stored(tmp_path, ROWS).path
    path.write_text(edited := path.read_text().replace(old, new))
    with pytest.raises(InputError, match=r"line \d of .* is damaged"):
        Table(tmp_path)
    assert path.read_text() == edited


def test_one_campaign_at_a_time(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="another campaign"), locked(tmp_path):
        pass
