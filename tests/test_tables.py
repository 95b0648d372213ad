import numpy as np
import pytest

from mjquad import files, tables
from mjquad.errors import InputError
from mjquad.tables import read_table

CLEAN = "time,payload_x,note\n0.0,-1.25,a\n0.5,2e-3,b\n1.0,1.234,c\n"
SAVED = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "letter case and spaces": CLEAN.replace("time,payload_x", "TIME , Payload X"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time,payload_x\n"0,0","-1,25"\n"0,5","2e-3"\n"1,0","1,234"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "numpy's savetxt": "# " + CLEAN.replace(",", " "),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": 'Flight 7; "time" in s\n\n' + CLEAN,
    "comment": CLEAN + "# landed here\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "other order": "payload_x,time\n−1.25,0\n0.002,0.5\n1.234,1",
}


def read(tmp_path, text, **options):
    path = tmp_path / "flight.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, ["time", "payload_x"], **options)


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, form):
    table = read(tmp_path, SAVED[form])
    assert {name: column.tolist() for name, column in table.items()} == {
        "time": [0.0, 0.5, 1.0],
        "payload_x": [-1.25, 0.002, 1.234],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no header was found"),
        ("title\ntime,x\n0,1\n", "line 2: the header lacks payload_x"),
        ("time (ms),payload_x\n0,1\n", "line 1: the header lacks time"),
        ("time,payload_x\n", "line 1: there are no rows"),
        ("time,payload_x,Time\n0,1,2\n", "line 1: there are two columns named time"),
        ("title\ntime,payload_x\n\n0,1\n1,far\n", "line 5: payload_x = 'far' should be a finite number"),
        ("time,payload_x\n0,inf\n", "line 2: payload_x = 'inf' should be a finite number"),
        ("time,payload_x\n0,\n", "line 2: payload_x is empty"),
        ("time,payload_x\n#VALUE!,1\n", "line 2: time = '#VALUE!'"),
        ("time,payload_x\n0,1\n1\n", "line 3: 1 cells, where the header on line 1 has 2"),
        ("time,payload_x\n0,0,1,5\n", "line 2: 4 cells"),
        ("time;payload_x\n0,5;1\n1;1.234\n", "line 3: payload_x = '1.234' has another decimal mark than line 2"),
        ("time\tpayload_x\n0\t1,234\n", "line 2: payload_x = '1,234' may have a decimal comma or a thousands mark"),
        ('time,payload_x,note\n0,1,"open\n1,2,b\n', "line 2: .*quotation marks"),
        (b"\x81\xd8\xd8", "is not text"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"flight\.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["0,0,1\n1,0,1\n", "t [µs];x;y;z;yaw [°]\n0;0;0;1;0\n", "# Vol d'été – Köln\n" + CLEAN, "mass = 1 # kg·m²\n"],
)
def test_short_text_is_decoded_as_it_was_saved(tmp_path, text, encoding):
    assert files.decode(text.encode(encoding), tmp_path) == text


def test_optional_columns_and_gaps(tmp_path):
    table = read(tmp_path, "time,payload_x,yaw\n0,,1\n1,NaN,2\n2,3,3\n", optional=["yaw", "z"], gaps=["payload_x"])
    assert list(table) == ["time", "payload_x", "yaw"]
    np.testing.assert_array_equal(table["payload_x"], [np.nan, np.nan, 3.0])


def test_time_that_goes_back_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match="line 5: time = 1 should be more than 2"):
        read(tmp_path, "time,payload_x\n0,0\n\n2,0\n1,0\n").check_increasing("time")


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 20)
    with pytest.raises(InputError, match="over the limit of 20"):
        read(tmp_path, CLEAN)


def long_text(delimiter=",", rows=450):
    """Longer than the first block, which is always read a cell at a time."""
    lines = ["time,payload_x,note", *(f"{0.25 * row},{-1.5 * row},n" for row in range(rows))]
    return [line.replace(",", delimiter) for line in lines]


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("extra", [None, "", "# a remark"])
def test_a_long_file_is_read_in_blocks(tmp_path, monkeypatch, delimiter, extra):
    monkeypatch.setattr(tables, "_BLOCK", 100)
    lines = long_text(delimiter)
    lines[250:250] = [] if extra is None else [extra]
    table = read(tmp_path, "\r\n".join(lines))
    np.testing.assert_array_equal([table["time"], table["payload_x"]], np.outer([0.25, -1.5], range(450)))
    assert table.lines[-1] == len(lines)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1;;n", "payload_x is empty"),
        ("1;nan;n", "payload_x = 'nan' should be a finite"),
        ("1;1e999;n", "should be a finite"),
        ("1;2", "2 cells"),
        ("1;2;n;4", "4 cells"),
        ("1;2,5;n", "another decimal mark"),
        ('1;2;"open', "quotation marks"),
    ],
)
def test_a_fault_far_down_is_named_with_its_line(tmp_path, row, message):
    lines = long_text(";")
    with pytest.raises(InputError, match=f"line 301: .*{message}"):
        read(tmp_path, "\n".join([*lines[:300], row, *lines[300:]]))


def test_empty_cells_far_down_are_gaps(tmp_path):
    lines = [f"{row}.5,1,2,3" for row in range(200)] + ["7,,,", "8,,,4", ",,,"]
    table = read(tmp_path, "\n".join(["time,payload_x,y,z", *lines, ""]), optional="yz", gaps=["payload_x", "y", "z"])
    np.testing.assert_array_equal([table[name][-2:] for name in table], [[7, 8], *[[np.nan] * 2] * 2, [np.nan, 4]])
