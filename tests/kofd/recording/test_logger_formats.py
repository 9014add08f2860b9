"""Files in the formats of real loggers and publishers. All the readings are made up."""

import pytest

from kofd import KofdError
from recordings import left_out, times, values


def test_air_quality_with_decimal_commas_and_minus_200(reading):
    recording = reading(
        "Date;Time;CO(GT);PT08.S1(CO);NMHC(GT);T;;\r\n"
        "11/05/2019;22.00.00;1,7;1210;-200;-2,5;;\r\n"
        "11/05/2019;23.00.00;-200,0;1154;-200;0,4;;\r\n"
        "12/05/2019;00.00.00;3;-200;-200;-200;;\r\n"
        "12/05/2019;01.00.00;0,9;987;61;8,1;;\r\n"
        ";;;;;;;\r\n;;;;;;;\r\n"
    )
    assert recording.sensors == ("CO(GT)", "PT08.S1(CO)", "NMHC(GT)", "T")
    assert times(recording)[::3] == ["2019-05-11 22:00:00", "2019-05-12 01:00:00"]
    assert values(recording) == [
        [1.7, 1210, None, -2.5],
        [None, 1154, None, 0.4],
        [3, None, None, None],
        [0.9, 987, 61, 8.1],
    ]
    assert recording.missing == 6
    assert list(left_out(recording)) == ["6 cells of -200"]


BUOY = """\
#YY  MM DD hh mm WDIR WSPD GST   PRES
#yr  mo dy hr mn degT m/s  m/s    hPa
2021 07 01 00 10  40  6.0   MM  999.0
2021 07 01 00 00  MM  5.5   MM  999.9
2021 06 30 23 50 350 11.0   MM 1001.2
"""


@pytest.mark.parametrize("case", [str, str.upper])
def test_buoy_newest_first_with_the_time_in_five_columns(reading, case):
    recording = reading(case(BUOY))
    assert recording.sensors == ("WDIR", "WSPD", "PRES")
    assert times(recording) == ["2021-06-30 23:50:00", "2021-07-01 00:00:00", "2021-07-01 00:10:00"]
    assert values(recording) == [[350, 11, 1001.2], [None, 5.5, 999.9], [40, 6, 999]]
    assert recording.units["WSPD"] == case("m/s")
    assert left_out(recording)["GST"] == "it has no readings"


def test_campbell_toa5(reading):
    recording = reading(
        '"TOA5","Ridge","CR300","77","CR300.Std.10","CPU:ridge.CR300","1","Day"\n'
        '"TIMESTAMP","RECORD","Soil_Max","Soil_TMx","Rain_Tot"\n'
        '"TS","RN","Deg C","Deg C","mm"\n'
        '"","","Max","TMx","Tot"\n'
        '"2022-02-01 00:00:00",40,4.5,"2022-01-31 14:10:00",0\n'
        '"2022-02-02 00:00:00",41,"NAN","2022-02-01 00:00:10",0\n'
        '"2022-02-03 00:00:00",0,-39.9,"2022-02-02 15:40:00",0\n'
    )
    assert recording.units == {"Soil_Max": "Deg C", "Rain_Tot": "mm"}
    assert values(recording) == [[4.5, 0], [None, 0], [-39.9, 0]]
    assert left_out(recording) == {"RECORD": "it counts the rows", "Soil_TMx": "it holds times"}


def test_influxdb_with_two_tables(reading):
    head = (
        "#group,false,false,false,false,true,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n"
        "#default,_result,,,,,,\n"
        ",result,table,_time,_value,_field,_measurement,probe\n"
    )
    tables = [
        "".join(f",,{n},2023-01-05T08:00:{s}0Z,{n}.{s},ph,tanks,P{n}\n" for s in range(3))
        for n in range(3)
    ]
    recording = reading(head + tables[0] + tables[1] + "\n" + head + tables[2])
    assert recording.sensors == ("P0", "P1", "P2")
    assert values(recording) == [[0, 1, 2], [0.1, 1.1, 2.1], [0.2, 1.2, 2.2]]


def test_meteo_france_station(reading):
    recording = reading(
        "numer_sta,date,date_insert,td,t,ff,rr1,\n"
        "35001002,20180630230000,20180630230812,mq,290.150000,mq,0.000000,\n"
        "35001002,20180701000000,20180701000744,mq,289.650000,2.100000,0.000000,\n"
    )
    assert recording.sensors == ("t", "ff", "rr1")
    assert times(recording) == ["2018-06-30 23:00:00", "2018-07-01 00:00:00"]
    assert values(recording) == [[290.15, None, 0], [289.65, 2.1, 0]]
    assert {"numer_sta", "date_insert", "td"} < left_out(recording).keys()


def test_a_date_in_three_nameless_columns_needs_flags(reading):
    text = "72  2 28  8.25 11.50\n72  2 29 10.04  9.75\n72  3  1  7.12 14.00\n"
    with pytest.raises(KofdError, match=r"no header.*--time 1,2,3 or --time none"):
        reading(text)
    recording = reading(text, time=[1, 2, 3], names=["east", "west"])
    assert recording.sensors == ("east", "west")
    assert times(recording)[1] == "1972-02-29 00:00:00"
    assert values(recording) == [[8.25, 11.5], [10.04, 9.75], [7.12, 14]]
    assert len(reading(text, time="none").sensors) == 5
