import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dephase.errors import InputError
from dephase.formats.tables import checked_path, read_table

NAMES = ("first", "second", "third")
VALUES = np.array([[10, 1.5e-23, -3], [20.5, 2.5e-23, 4], [1030.25, 3e-22, 5], [2000, 4e-22, 6.5]])


def table_of(folder, text, limit=1000):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return read_table(path, limit)


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "   ", "|"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], ["Noise of 2024; draft, version 2"], ["# made by me", "", "% twice"]]),
    commented=st.booleans(),
    quoted=st.booleans(),
    trailing=st.booleans(),
    comma=st.booleans(),
    gaps=st.booleans(),
)
def test_ways_of_saving_give_one_table(
    tmp_path_factory, separator, newline, mark, title, commented, quoted, trailing, comma, gaps
):
    comma = comma and (quoted or "," not in separator)
    rows = [NAMES, *([repr(x).replace(".", "," if comma else ".") for x in row] for row in VALUES.tolist())]
    lines = [separator.join(f'"{c}"' if quoted else c for c in row) + separator * trailing for row in rows]
    lines[0] = "# " * commented + lines[0]
    if gaps:
        lines[3:3] = ["", "\f", separator * 2]
    table = table_of(tmp_path_factory.mktemp("table"), mark + newline.join([*title, *lines, ""]))
    assert table.names == NAMES
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("missing", [[], [2], [0, 1, 3]])
@pytest.mark.parametrize("column", [0, 1, 2])
def test_what_pandas_writes(tmp_path, separator, index, missing, column):
    values = VALUES.copy()
    values[missing, column] = np.nan
    table = table_of(tmp_path, pd.DataFrame(values, columns=NAMES).to_csv(sep=separator, index=index)).measured()
    assert table.names == NAMES
    np.testing.assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    "text",
    [
        '"a" "b c"\n"7" 1.5 NA\n"3" 2 4e-23\n',
        '"a" "b c"\n"GW1" 1,5 NA\n"GW2" 2 4e-23\n',
        "a\tb c\n1\t1.5\tNA\n2\t2\t4e-23\n",
        '"","a","b c"\n"1",1.5,NA\n"2",2,4e-23\n',
        '"";"a";"b c"\n"1";1,5;NA\n"2";2;0,00000000000000000000004\n',
    ],
    ids=["write.table", "row names", "unquoted", "write.csv", "write.csv2"],
)
def test_what_r_writes(tmp_path, text):
    table = table_of(tmp_path, text).measured()
    assert table.names == ("a", "b c")
    np.testing.assert_array_equal(table.values, [[1.5, np.nan], [2, 4e-23]])


def test_text_columns_are_skipped_and_empty_cells_are_nan(tmp_path):
    table = table_of(tmp_path, 'model,a,z,b\n"X, Y",1,(1+2j),2\nX,,(1+2j),4\nX,5,(1+2j),6\n')
    assert table.names == ("a", "b")
    np.testing.assert_array_equal(table.values, [[1, 2], [np.nan, 4], [5, 6]])


@pytest.mark.parametrize(
    ("row", "message"),
    [("1;x", "line 4: 'x' is not"), ("1;2;3", "line 4 has 3 cells"), ("1", "line 4 has 1"), ("1,024;2", "'1,024'")],
)
def test_a_faulty_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, "\n".join(["a;b", "1.5;2", "1.5;2", row, *["1.5;2"] * 9]))


@pytest.mark.parametrize(
    "text", ["a;b\n#DIV/0!;2\n1;2\n1;2\n", "a;b\nabout 1;2\n1;2\n1;2\n", "a;b\n1,030.5;2\n1,040.5;2\n"]
)
def test_a_faulty_first_row_or_column_is_not_skipped(tmp_path, text):
    with pytest.raises(InputError, match="line 2"):
        table_of(tmp_path, text)


def test_a_row_of_units_is_not_the_header(tmp_path):
    assert table_of(tmp_path, "mass,distance\nMsun,Mpc\n1,2\n3,4\n").names == ("mass", "distance")


def test_a_long_file_keeps_its_rows_and_line_numbers(tmp_path):
    rows = [f"{n}.5,{'1' * 20}" for n in range(200_000)]
    rows[190_000:190_000] = ["", "# a remark", ","]
    np.testing.assert_array_equal(table_of(tmp_path, "\n".join(rows), 10**6).values[:, 0], np.arange(200_000) + 0.5)
    with pytest.raises(InputError, match="line 200004: 'x'"):
        table_of(tmp_path, "\n".join([*rows, "1,x"]), 10**6)


def test_limits_and_unreadable_files(tmp_path):
    with pytest.raises(InputError, match="more than 10 numbers"):
        table_of(tmp_path, "1 2\n" * 6, limit=10)
    with pytest.raises(InputError, match="over the limit"):
        checked_path(tmp_path / "table.csv", 5)
    with pytest.raises(InputError, match="no table of numbers"):
        table_of(tmp_path, "only words\n")
    (wide := tmp_path / "wide.txt").write_text("1 2\n", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        read_table(wide, 10)
    (cut := tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"1 2\n" * 99)[:-9])
    with pytest.raises(InputError, match="cannot read"):
        read_table(cut, 1000)
