"""Site lists, edges and matrices as people write them."""

import numpy as np
import pytest

from kofd import KofdError, planning

ROWS = "Mace,53.125,-9.875\nBirr,52.375,-7.625\nHöhe,51.625,-8.125\nFen,54.875,-6.375\n"
SITES = "site,lat,lon\n" + ROWS
PLACES = [[-9.875, 53.125], [-7.625, 52.375], [-8.125, 51.625], [-6.375, 54.875]]
NAMES = ("Mace", "Birr", "Höhe", "Fen")
MATRIX = ["1,0.5", "1,-0.5", "1,2.5", "1,1.5", "1,-2.5"]


@pytest.fixture
def model(tmp_path):
    def read(**texts):
        for role, text in texts.items():
            (tmp_path / role).write_text(text, "utf-8")
        return planning.read_model(2, **{role: tmp_path / role for role in texts})

    return read


def beside(text, *cells):
    return "".join(f"{a},{b}\n" for a, b in zip(text.splitlines(), cells, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "stop_name,stop_lat,stop_lon\n" + ROWS,
        "locality,decimalLatitude,decimalLongitude\n" + ROWS,
        "Standort,Breite,Länge\n" + ROWS,
        "site,Lat (°N),Lon (°W)\n" + ROWS,
        "site,Lat (°N),Lon (°W)\n" + ROWS.replace("-", ""),
        SITES.replace(",-", "°N,").replace("5\n", "5°W\n"),
        SITES.replace("53.125,-9.875", "53°7'30″N,W 9° 52.5'"),
        SITES.replace(",", ";").replace(".", ","),
        "county,mast,lat,lon\n" + "".join(f"Cork,{row}\n" for row in ROWS.split()),
        beside(SITES, "surveyed", "pending", *["2020-01-13"] * 3),
    ],
)
def test_the_same_sites(model, text):
    sites = model(sites=text).sites
    assert (sites.names, sites.geographic) == (NAMES, True)
    np.testing.assert_allclose(sites.coordinates, PLACES)


@pytest.mark.parametrize("heads", ["Lat (N/S),Lon (+E -W)", "lat,lon (negative is west)"])
def test_a_heading_that_explains_the_signs_turns_none(model, heads):
    sites = model(sites=f"site,{heads}\n" + ROWS.replace("-", "")).sites
    np.testing.assert_allclose(sites.coordinates, np.abs(PLACES))


@pytest.mark.parametrize("extra", [("long_name", "Gate", "Yard", "Roof"), ("long_mean", 5, 6, 7)])
def test_one_word_of_a_heading_makes_no_plane_geographic(model, extra):
    sites = model(sites=beside("site,x,y\na,1,2\nb,3,4\nc,5,1\n", *extra)).sites
    assert sites.coordinates.tolist() == [[1, 2], [3, 4], [5, 1]]


def test_prices_and_marks_as_a_spreadsheet_formats_them(model):
    text = beside(SITES, "cost_usd", "$800", '"$2,700"', "$950", '"$1,200"')
    sites = model(sites=beside(text, "existing", "FALSCH", "WAHR", "", "x")).sites
    assert sites.costs.tolist() == [800, 2700, 950, 1200]
    assert sites.built.tolist() == [False, True, False, True]


def test_the_names_are_the_column_that_the_history_uses(model):
    history = ",".join(NAMES) + "\n" + "".join(f"{n % 3},{n % 5},{n % 7},{n}\n" for n in range(30))
    text = beside(SITES.replace("site", "name"), "id", 11, 12, 13, 14)
    assert model(sites=text).sites.names == ("11", "12", "13", "14")
    np.testing.assert_allclose(model(sites=text, history=history).sites.coordinates, PLACES)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"sites": "name,Y,X\n" + ROWS}, "x and y may be degrees"),
        ({"sites": SITES + "Lost,0,0\n"}, "'Lost' is at 0, 0"),
        ({"sites": SITES.replace("53.125", "53.125 E")}, "on line 2, is not a lat"),
        ({"sites": "mast,lat,lon\n" + ROWS + "A,52,-7\nA,53,-7\n"}, "lists site 'A' twice"),
        ({"sites": SITES, "edges": "from,to,km\nMace,Birr,inf?\nBirr,Fen,300\n"}, "line 2"),
        ({"sites": SITES, "edges": "from;to;km\nMace;Birr;1,300\n"}, "only to the main input"),
        ({"matrix": "\n".join(f"{n},{row}" for n, row in enumerate(MATRIX))}, "may number the"),
        ({"matrix": "\n".join(MATRIX), "predict_at": "0,1,2\n"}, "has 3 columns of numbers"),
    ],
)
def test_what_is_in_doubt_is_refused(model, files, message):
    with pytest.raises(KofdError, match=message):
        model(**files)


def test_a_plane_that_is_named_so_may_lie_anywhere(model):
    assert not model(sites="name,northing,easting\n" + ROWS).sites.geographic
    assert not model(sites="name,y (m),x (m)\n" + ROWS).sites.geographic


@pytest.mark.parametrize(
    "text",
    [
        "Mace,Birr\nHöhe,Fen\n",
        "Mace Birr {}\nHo\u0308he Fen {}\n",
        "road,from_node,to_node\nN7,Mace,Birr\nN8,Höhe,Fen\n",
    ],
)
def test_the_same_edges(model, text):
    assert model(sites=SITES, edges=text).edges.tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(("heading", "km"), [("dist", 1), ("length_m", 1e-3), ("miles", 1.609344)])
def test_lengths_in_the_unit_of_their_heading(model, heading, km):
    given = model(sites=SITES, edges=f"from,to,{heading}\nMace,Birr,{300 / km}\n").rows
    clean = model(sites=SITES, edges="from,to,length\nMace,Birr,300\n").rows
    np.testing.assert_allclose(given @ given.T, clean @ clean.T, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{name},a,b\n" + "".join(f"{n},{row}\n" for n, row in enumerate(MATRIX, 1))
            for name in ("Run", "No.", "index", "")
        ),
        "c1,b\n" + "\n".join(MATRIX),
        beside("a,b\n" + "\n".join(MATRIX), "label", *"vwxyz"),
    ],
)
def test_the_same_matrix(model, text):
    found = model(matrix=text, predict_at="1,2\n")
    assert found.rows.tolist() == [list(map(float, row.split(","))) for row in MATRIX]
    assert found.options["targets"].tolist() == [[1, 2]]
