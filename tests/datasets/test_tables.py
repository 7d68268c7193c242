import pytest
from hypothesis import given
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.datasets import tables
from calcspot.datasets.tables import csv_text, read_table


@pytest.fixture
def points(tmp_path):
    def read(content):
        path = tmp_path / "points.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(row.text("image"), row.number("x_mm")) for row in read_table(path, ("image", "x_mm"))]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "image,x_mm\na,1234.5\nb,7\n",
        "\ufeffIMAGE;X (mm)\r\na;1234,5\r\n;\r\n\r\nb;7\r\n",
        "Marks, read in March\n\nx_mm\timage\t\n1234.5\ta\t\n7.0\tb",
        'sep=;\n"image"; "x_mm"\n a ;1.234,5\nimage;x_mm\nb;7e0\n',
        'image,x_mm\ra,"1,234.5"\rb,7\r',
        'image;x_mm;path\na;1234,5;"one\n"\nb;7;"two\n";\n',
        "image;x_mm\na;1\u00a0234,5\nb;7\n",
        "image,x_mm,note\na,1234.5,K\xf6ln\nb,7\n".encode("cp1252"),
        'image,x_mm,note\na,1234.5,"seen twice,\nfaint, round"\nb,7,\n',
    ],
)
def test_tables_as_people_save_them_read_alike(points, content):
    assert points(content) == [("a", 1234.5), ("b", 7)]


def test_other_numbers_show_whether_a_mark_is_decimal(points):
    assert points("image;x_mm\na;1,234\nb;0,5\n")[0] == ("a", 1.234)
    assert points("image,x_mm\na,1.234\n") == [("a", 1.234)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image;x_mm\na;1.234\nb;0,5\n", "row 2: 'x_mm' is '1.234', where '.' could mark decimals or thousands"),
        ('image,x_mm\na,"1,234"\n', "row 2: .* decimals or thousands"),
        ("image,x_mm\na,1\nb,12,5\n", "row 3: it has more cells"),
        ("image,x_mm\na,nan\n", "row 2: 'x_mm' is 'nan', which is not a number"),
        ("image,x_mm\n\na,\n", "row 3: 'x_mm' is empty"),
        ("image,y\na,1\n", "no header row has the column 'x_mm'"),
        ("image,x_mm,X mm\na,1,2\n", "row 1: two columns are named 'x_mm'"),
        ('image,x_mm,note\na,1,"open\nb,2,\nc,3,\n', "row 2: .*quotation mark"),
        ("image,x_mm\na,1\n".encode("utf-16"), "save the table as CSV UTF-8"),
        ("image,x_mm\n" + "," * 200_000, "row 2: it is longer than 100,000 characters"),
        ("", "no header row"),
    ],
    ids=range(11),
)
def test_a_doubtful_table_is_refused_with_file_row_and_cause(points, content, message):
    with pytest.raises(InputError, match=f"points.csv.*{message}"):
        points(content)


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "more than 100 rows"), ("MAX_BYTES", "larger than")])
def test_a_table_over_the_limits_is_refused(points, monkeypatch, limit, message):
    monkeypatch.setattr(tables, limit, 100)
    with pytest.raises(InputError, match=message):
        points("image,x_mm\n" + "a,1\n" * 100)


def test_formulas_are_written_as_text():
    assert csv_text(["id", "x"], [{"id": "=1+1", "x": -2.5}]).splitlines()[1] == "'=1+1,-2.5"


@given(st.text("a'=+-@\",; é", min_size=1).map(str.strip).filter(bool))
def test_text_survives_being_written_and_read(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_text(csv_text(["id", "n"], [{"id": text, "n": 1}]), encoding="utf-8")
    assert [row.text("id") for row in read_table(path, ["id", "n"])] == [text]
