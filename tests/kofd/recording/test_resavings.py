"""A file as people really save it gives the same recording as the clean one."""

import base64
import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from kofd.recording import read
from kofd.spreadsheet import escape

NAMES = ("Küche °C", "pressure", "light")
TIMES = [datetime(2024, 3, 10, 18) + timedelta(hours=6 * step) for step in range(120)]
VALUES = (np.random.default_rng(0).normal([2, 1013, 1500], [5, 9, 600], (120, 3))).round(2)
VALUES[[7, 90], [0, 2]] = np.nan
FRAME = (
    pl.DataFrame(VALUES, list(NAMES), orient="row")
    .fill_nan(None)
    .insert_column(0, pl.Series("time", TIMES))
)


def csv(stamp="%Y-%m-%d %H:%M:%S", frame=FRAME, **style):
    return frame.write_csv(datetime_format=stamp, **style)


def with_line(number, line, text=None):
    lines = (text or CLEAN).splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]]) + "\n"


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/log.csv", data)
    return file.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Kitchen log"], [], FRAME.columns, *FRAME.rows()]:
        sheet.append([None, *row])
    book.copy_worksheet(sheet).sheet_state = "hidden"
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet():
    FRAME.write_parquet(file := io.BytesIO())
    return file.getvalue()


def timed(**columns):
    return csv(frame=FRAME.select(*NAMES, **columns).select(*columns, *NAMES))


CLEAN = csv()
TIME = pl.col("time")
LONG = FRAME.unpivot(index="time", variable_name="sensor")
RECORDS = FRAME.with_columns(TIME.cast(pl.String)).fill_null(np.nan).to_dicts()
SAVINGS = {
    "clean": CLEAN,
    "tabs": csv(separator="\t"),
    "bars": csv(separator="|"),
    "semicolons and decimal commas": csv(separator=";", decimal_comma=True),
    "quoted decimal commas": csv(decimal_comma=True),
    "spaces": csv(separator=" ", null_value="NA")
    .replace(" ", "   ")
    .replace("e   °", "e °")
    .replace('"2', "2")
    .replace('0"', "0"),
    "all quoted": csv(quote_style="always"),
    "space after commas": CLEAN.replace(",", ", "),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator at the end of rows only": re.sub(r"(?m)^(\d.*)$", r"\1,", CLEAN),
    "sep line": "sep=;\n" + csv(separator=";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "nuls after a power cut": CLEAN + "\0" * 300,
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-32", "utf-16-le", "cp1252")
    },
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "title": "Kitchen log, March 2024\n\n" + CLEAN,
    "padded title": "Kitchen log,,,\nExported,2024-05-01,,\nInterval,6,,\n,,,\n" + CLEAN,
    "comments": "# logger 7\n# a, b\n" + with_line(60, '# moved 5" left'),
    "units": with_line(1, ",°C,hPa,lux"),
    "empty rows": with_line(3, "", with_line(70, ",,,")) + "\n\n",
    "header again": with_line(80, CLEAN.splitlines()[0]),
    "row twice": with_line(5, CLEAN.splitlines()[50]),
    "total": CLEAN + "Total,1,2,3\n",
    "remark between rows": with_line(40, "battery changed,,,"),
    "row numbers": csv(frame=FRAME.with_row_index("")),
    "markers": csv(null_value="-9999"),
    "words": csv(null_value="#N/A"),
    "thousands": re.sub(r",(\d)(\d{3}\.\d+)", r',"\1,\2"', CLEAN),
    "units in cells": csv(frame=FRAME.with_columns(pl.col("pressure").cast(pl.String) + " hPa")),
    "newest first": csv(frame=FRAME.reverse()),
    "shuffled": csv(frame=FRAME.sample(fraction=1, shuffle=True, seed=0)),
    **{
        stamp: csv(stamp)
        for stamp in (
            "%Y-%m-%dT%H:%M:%S%.3fZ",
            "%Y/%m/%d %H:%M",
            "%d/%m/%Y %H:%M:%S",
            "%-m/%-d/%Y %-I:%M %p",
            "%d.%m.%y %H:%M",
            "%d.%m.%Y %H:%M Uhr",
            "%b %-d %Y at %-I:%M\u202f%p",
            "%d-%b-%Y %H:%M",
            "%a %B %-d %Y %H:%M:%S",
            "%Y%m%d%H%M",
            "%Y%m%dT%H%M%S",
            "%s",
            "%s000",
        )
    },
    "spanish halves of the day": timed(Fecha=TIME.dt.date(), Hora=TIME.dt.strftime("%I:%M %P"))
    .replace(" am", " a. m.")
    .replace(" pm", " p. m."),
    "a and p": timed(Date=TIME.dt.date(), Time=TIME.dt.strftime("%-I:%M %P")).replace("m,", ","),
    "the time again in parts": timed(time=TIME, year=TIME.dt.year(), hour=TIME.dt.hour()),
    "the logger's name above a count": csv(frame=FRAME.with_row_index("Logger 7", 1)),
    "a serial number in the first row alone": csv(frame=FRAME.with_row_index("Logger 7", 1))
    .replace("light", "light,Serial Number")
    .replace("\n2,2024", ",1023\n2,2024"),
    "offset": csv("%Y-%m-%dT%H:%M:%S+05:30", FRAME.with_columns(TIME + timedelta(hours=5.5))),
    "serial days": timed(Date=TIME.dt.epoch("s") / 86400 + 25569),
    "date and time": timed(Date=TIME.dt.date(), Time=TIME.dt.strftime("%H:%M")),
    "date and hour": timed(date=TIME.dt.date(), hour=TIME.dt.hour()),
    "parts": timed(
        Year=TIME.dt.year(), Month=TIME.dt.month(), Day=TIME.dt.day(), Hour=TIME.dt.hour()
    ),
    "day of year": timed(
        year=TIME.dt.year(), doy=TIME.dt.ordinal_day(), hour=100 * TIME.dt.hour().cast(int)
    ),
    "long by sensor": csv(frame=LONG),
    "long by time": csv(frame=LONG.drop_nulls().sort("time", maintain_order=True)),
    "xlsx": workbook(),
    "parquet": parquet(),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json array": json.dumps(RECORDS, indent=1),
}


def check(recording):
    assert recording.sensors == NAMES
    assert (recording.rows, recording.missing) == (120, 2)
    for _ in range(2):
        chunks = list(recording.chunks())
        assert all(chunk.values.flags.c_contiguous for chunk in chunks)
        np.testing.assert_array_equal(np.vstack([chunk.values for chunk in chunks]), VALUES)
        assert np.concatenate([chunk.times for chunk in chunks]).tolist() == TIMES
        assert not chunks[0].values.flags.writeable
        recording.load().values[:] = 0  # the caller's own copy


@pytest.mark.parametrize("saving", SAVINGS)
def test_same_recording(reading, saving):
    check(reading(SAVINGS[saving]))


@pytest.mark.parametrize("saving", SAVINGS)
def test_same_recording_across_blocks(reading, saving, small_blocks):
    check(reading(SAVINGS[saving]))


def test_a_file_that_was_unpacked_but_not_renamed(saved):
    check(read(saved(CLEAN, "log.csv.gz")))


def test_parquet_in_a_zone_that_is_only_an_offset(reading):
    zoned = TIME.dt.replace_time_zone("UTC").dt.convert_time_zone("Israel")
    FRAME.with_columns(zoned).write_parquet(file := io.BytesIO())
    schema = pl.read_parquet_metadata(io.BytesIO(file.getvalue()))["ARROW:schema"].encode()
    offset = base64.b64encode(base64.b64decode(schema).replace(b"Israel", b"+05:30"))
    assert offset != schema
    check(reading(file.getvalue().replace(schema, offset)))


def test_frames():
    by_pandas = pd.DataFrame(VALUES, pd.DatetimeIndex(TIMES), NAMES)
    zoned = by_pandas.tz_localize("UTC").tz_convert("Asia/Tokyo")
    nullable = by_pandas.reset_index(names="time").convert_dtypes()
    for frame in (FRAME, FRAME.lazy(), LONG, by_pandas, zoned, nullable):
        check(read(frame))


def test_arrays():
    recording = read(np.ma.masked_invalid(VALUES))
    assert (recording.sensors, recording.load().times) == (("c1", "c2", "c3"), None)
    np.testing.assert_array_equal(recording.load().values, VALUES)
    assert read(np.arange(12).reshape(3, 4)).load().values.tolist()[1] == [4, 5, 6, 7]


def test_names_that_kofd_escaped_come_back(reading):
    names = ("=1+1", "-20 freezer", "'s-Hertogenbosch", "a, b")
    header = ",".join(f'"{escape(name)}"' for name in names)
    assert reading(f"{header}\n1,2,3,4\n5,6,7,8\n").sensors == names
