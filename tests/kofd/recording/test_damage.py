"""Damaged files, and files past the limits."""

import gzip
import io

import numpy as np
import openpyxl
import pytest

from kofd import KofdError
from kofd.errors import TooLarge
from kofd.recording import read
from recordings import left_out, values

WHOLE = "time,a,b\n" + "".join(f"2024-01-{day:02} 00:00,{day}.25,10.50\n" for day in range(1, 29))
LAST = "2024-01-29 00:00,29.25,10.50"


@pytest.mark.parametrize("length", range(1, len(LAST)))
def test_a_last_line_cut_anywhere_is_reported_and_not_used(reading, length):
    recording = reading(WHOLE + LAST[:length])
    assert values(recording) == values(reading(WHOLE))
    assert list(left_out(recording).values()) == ["cut short"]


def test_a_cut_line_of_json(reading):
    recording = reading('{"a": 1, "w": {"x": 2}}\n{"b": 3}\n{"a": 4, "w": {"x"')
    assert (recording.sensors, recording.rows) == (("a", "w.x", "b"), 2)
    assert left_out(recording) == {"line 3": "cut short"}


@pytest.mark.parametrize("line", ["2024-01-29 00:00,29.2", "2024-01-29 00:00,29,25,10.50"])
def test_a_row_of_another_width_is_never_shifted(reading, line, small_blocks):
    later = WHOLE.split("\n", 1)[1]
    text = WHOLE + later.replace("2024", "2025") + line + "\n" + later.replace("2024", "2026")
    recording = reading(text)
    assert (recording.rows, recording.missing, list(left_out(recording))) == (84, 0, ["line 58"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("sensor,2024-01-01,2024-01-02\na,1,2\nb,3,4\n", "times run along the header"),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', "one object for each row"),
        ("[1, 2, 3]\n[4, 5, 6]\n", "one object for each row"),
        ("time,a,b\n", "no rows of data"),
        ("a,b\nx,y\nz,w\n", "none of its columns"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names, but the rows below have 4 cells"),
        (WHOLE + (LAST + ",1\n") * 9, "lines 30, 31, 32, 33, 34 and 4 more have another number"),
        (WHOLE.replace("5.25", '"5.25', 1), "a quote on line 6 is not closed"),
        (gzip.compress(WHOLE.encode(), mtime=0)[:-30], "damaged or cut short"),
        (bytes(range(256)) * 20, "not text"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\3\4 and no more", "damaged"),
        ('{"a": 1}\n{"a": }\n{"a": 3}\n', "line 2 is not JSON"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "too deep"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_file_and_the_cause(reading, content, message):
    with pytest.raises(KofdError, match=rf"recording\.csv: .*{message}"):
        reading(content)


def test_sources_that_are_no_table(tmp_path):
    for source in (tmp_path, tmp_path / "absent.csv", np.zeros((2, 2, 2)), np.zeros((0, 3)), 7):
        with pytest.raises(KofdError):
            read(source)


def test_two_sheets_of_data_need_a_choice(reading):
    book = openpyxl.Workbook()
    for sheet, value in ((book.active, 1.125), (book.create_sheet("May"), 2.125)):
        for row in (["a", "b"], [value, 300], [value, 4]):
            sheet.append(row)
    book.save(file := io.BytesIO())
    with pytest.raises(KofdError, match="'Sheet', 'May'; choose one with --sheet"):
        reading(file.getvalue())
    assert values(reading(file.getvalue(), sheet="may")) == [[2.125, 300], [2.125, 4]]


def test_an_error_in_a_workbooks_cell_is_reported(reading):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, "#DIV/0!"], [5, 6]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    assert list(left_out(reading(file.getvalue()))) == ["1 cell of 'b', such as '#DIV/0!'"]


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"1" * 20_000_000, 1, mtime=0), "1," * 200_000 + "1\n"],
    ids=["line", "columns"],
)
def test_past_the_real_limits(reading, content):
    with pytest.raises(TooLarge, match="which is the limit"):
        reading(content)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_REARRANGED"])
def test_past_lowered_limits(reading, monkeypatch, limit):
    monkeypatch.setattr(f"kofd.recording.limits.{limit}", 20)
    with pytest.raises(TooLarge, match="more than 20 "):
        reading(WHOLE, period="1d")
