"""Tables as people really save them."""

from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from support import dense, nnlab, probabilities, read_csv, record_of, refusal, write_config

from nnlab.config.file import data_from_options
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_split
from nnlab.errors import InputError

CLEAN = """\
size,colour,ripe,picked,kind
1250.5,red,yes,2024-01-31,apple
0.25,green,no,2024-02-01,pear
,red,no,2023-12-25,apple
-3,,yes,,배
"""
DAYS = [19753, 19754, 19716, None]
VALUES = {
    "size": [1250.5, 0.25, None, -3],
    "colour": ["red", "green", "red", None],
    "ripe": [1, 0, 0, 1],
    "picked": DAYS,
}


def read(content, name="t.csv", **settings):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    data = data_from_options({"source": name, "target": "kind"} | settings)
    return read_split(name, ReadRequest(data, inspects=True), "train")


def assert_is_clean(raw):
    assert {name.lower(): values for name, values in raw.inputs.to_dict(as_series=False).items()} == VALUES
    assert [raw.labels.classes[code].lower() for code in raw.labels.values] == ["apple", "pear", "apple", "배"]
    assert len(raw.labels.classes) == 3


def dates(*spellings):
    text = CLEAN
    for iso, spelling in zip(["2024-01-31", "2024-02-01", "2023-12-25"], spellings, strict=True):
        text = text.replace(iso, spelling)
    return text


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": 'Fruit, 2024\n"two\nlines",,,,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("pear\n", "pear\n\n,,,,\n  \n") + "\n\n",
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "missing words": CLEAN.replace("\n,red", "\nNA,red").replace(",,yes,,", ",N/A,yes,?,"),
    "letter case": CLEAN.replace("kind", "KIND").replace("red,yes", "Red,TRUE").replace("25,apple", "25,Apple"),
    "decomposed": CLEAN.replace("배", "\u1107\u1162"),
    "money": CLEAN.replace("1250.5", '"$1,250.50"').replace("-3,", "($3.00),").replace("0.25", "25%"),
    "day first": dates("31/01/2024", "01/02/2024", "25/12/2023"),
    "month first": dates("1/31/24", "2/1/24", "12/25/23"),
    "mixed dates": dates("31 Jan 2024", '"February 1, 2024"', "2023-12-25T01:00:00+01:00"),
    "dotted dates": dates("31.01.2024", "01.02.2024", "2023년 12월 25일"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_to_save_it_reads_the_same(name):
    assert_is_clean(read(VARIANTS[name]))


def test_parquet_and_excel_read_the_same():
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True).with_columns(pl.col("ripe") == "yes")
    frame.write_parquet("t[1].parquet")
    assert_is_clean(read(None, "t[1].parquet"))
    book = openpyxl.Workbook()
    for row in [["Fruit"], [], frame.columns, *frame.rows()]:
        book.active.append([None, *row])
    book.save("t.XLSX")
    assert_is_clean(read(None, "t.XLSX"))
    book.copy_worksheet(book.active)
    book.save("t.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read(None, "t.xlsx")
    assert_is_clean(read(None, "t.xlsx", sheet="sheet copy"))


def test_a_table_without_a_header_keeps_its_first_row():
    raw = read("5.1,3.5,setosa\n7.0,3.2,versicolor\n", target="column_3")
    assert raw.inputs.rows() == [(5.1, 3.5), (7.0, 3.2)]


@pytest.mark.parametrize(
    ("text", "message", "setting", "values"),
    [
        ('a,kind\n"1,234",x\n"2,500",y\n', "1,234 could have a decimal mark", {"decimal": "."}, [1234, 2500]),
        ("a;kind\n1.234;x\n2.500;y\n", "1.234 could have a decimal mark", {"decimal": "."}, [1.234, 2.5]),
        ("a,kind\n01/02/1970,x\n02/01/1970,y\n", "its day or its month first", {"date_order": "day_first"}, [31, 1]),
    ],
)
def test_what_is_ambiguous_is_asked(text, message, setting, values):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **setting).inputs["a"].to_list() == values


def test_problems_are_listed_together_and_can_be_skipped(capsys):
    rows = [f"{number}.5,{'xy'[number % 2]}" for number in range(20)]
    rows[2], rows[5], rows[7], rows[9] = "2.5o,x", "5.5,", "7,5,y", "inf,y"
    text = "Title\n\na,kind\n" + "\n".join(rows)
    with pytest.raises(InputError) as error:
        read(text)
    assert str(error.value).splitlines()[:5] == [
        "t.csv: 4 of 20 rows cannot be used:",
        '  t.csv row 6: "a" is "2.5o", which is not a number',
        '  t.csv row 9: the target "kind" is missing',
        "  t.csv row 11: it has more cells than the header",
        '  t.csv row 13: "a" is "inf", which is not a number',
    ]
    raw = read(text, skip_bad=True)
    assert sorted(set(range(20)) - set(raw.rows)) == [2, 5, 7, 9]
    assert "Skipping 4 of 20 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,a,kind\n1,2,x\n", "columns 1 and 2 are both named"),
        ("a,kinds\n1,x\n", 'no column "kind" .* Did you mean "kinds"'),
        ("a,kind\n", "no rows"),
        ("\n\n", "is empty"),
        ('a,kind\n1,x\n2,"y\n3,x\n', "row 3: a quotation mark is not closed"),
        ("a\tkind\n767.000 €\tx\n", "could have a decimal mark"),
        ("file,kind\n1.jpg,x\n2.jpg,y\n", "Give their folder"),
        ("a,kind\n1,사과\n".encode("cp949"), "line 2 is not text in UTF-8"),
        (",".join(f"c{n}" for n in range(20_001)) + "\n", "the limit is 20,000"),
    ],
    ids=range(9),
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (['15" screen', '17" screen', ' "a, b"'], "category", ['15" screen', '17" screen', "a, b"]),
        (["0", "1", "2", "3+"] * 3 + ["1"] * 30, "category", ["0", "1", "2", "3+"]),
        (["13/01/69", "13/01/39"], "date", [-353, 25214]),
        (["19700102T120000", "1970-01-03 06:00:00 UTC", '"04.01.1970, 18:00"'], "date", [1.5, 2.25, 3.75]),
        (["6:00", "12:00:00"], "date", [0.25, 0.5]),
    ],
)
def test_cells_as_people_type_them(cells, kind, values):
    raw = read("a,kind\n" + "".join(f"{cell},{'xy'[n % 2]}\n" for n, cell in enumerate(cells)))
    assert (raw.encoder.columns[0].kind, raw.inputs["a"].to_list()[: len(values)]) == (kind, values)


@pytest.mark.parametrize("name", ["", "Unnamed: 0.1", "__index_level_0__"])
def test_a_shuffled_index_is_an_id_and_a_measurement_is_not(name):
    raw = read(f"{name},NO,kind\n" + "".join(f"{n * 7 % 20},{n}.5,{'xy'[n % 2]}\n" for n in range(20)))
    assert (raw.inputs.columns, raw.name_of(1)) == (["NO"], "7")


def test_a_table_of_words_without_a_header():
    text = "p,round,red\ne,flat,red\np,round,white\np,flat,red\n"
    assert len(read(text, target="column_1").inputs) == 4
    with pytest.raises(InputError, match="no header row"):
        read(text, target="p")


def test_classes_that_look_like_numbers():
    assert read("a,kind\n1,1.1\n2,1.10\n3,None\n", task="classification").labels.classes == ("1.1", "1.10", "None")


def test_too_many_categories():
    Path("t.csv").write_text("a,y\n" + "".join(f"c{n % 2500},{n % 2}\n" for n in range(10_000)))
    config = write_config([dense(2)], {"source": "t.csv", "test": 0})
    assert "2,500 categories; the limit is 2,000" in refusal("train", config)


@pytest.fixture
def orchard():
    random = np.random.default_rng(0)
    size, colour = random.normal(50, 10, 200).round(2), random.choice(["red", "green"], 200)
    kind = np.where((size > 50) & (colour == "red"), "=cmd()", "no")
    frame = pl.DataFrame({"id": [f"@{n}" for n in range(200)], "size": size, "colour": colour, "kind": kind})
    frame.sort("kind").write_csv("orchard.csv")
    recipe = {"epochs": 60, "optimizer": {"type": "Adam", "learning_rate": 0.03}}
    config = write_config([dense(8, "relu"), dense(1, "sigmoid")], {"source": "orchard.csv", "target": "kind"}, recipe)
    assert 'Leaving out the column "id"' in nnlab("train", config, "--out", "run").err
    return frame


def test_preprocessing_is_fitted_on_training_rows_and_stored(orchard):
    tested = [line["id"] for line in nnlab("predict", "run", "--test-index", "0-39", "--json").lines]
    trained = orchard.filter(~pl.col("id").is_in(tested))["size"]
    size, colour = record_of("run")["preprocessing"]["inputs"]["columns"]
    assert size["scaling"] == {"mean": [pytest.approx(trained.mean())], "spread": [pytest.approx(trained.std(ddof=0))]}
    assert colour["categories"] == ["green", "red"]
    assert nnlab("evaluate", "run", "--json").json["roc_auc"] > 0.98


def test_columns_match_by_name_at_prediction(orchard):
    expected = probabilities(nnlab("predict", "run", "orchard.csv", "--json"))
    other = pl.read_csv("orchard.csv").select(pl.col("colour").str.to_uppercase(), notes=pl.lit("x"), Size="size")
    other.write_csv("other.tsv", separator="\t")
    Path("orchard.csv").unlink()
    np.testing.assert_allclose(probabilities(nnlab("predict", "run", "other.tsv", "--json")), expected)
    typed = [f"{other[0, 'Size']},red", f"colour=red, size={other[0, 'Size']}"]
    result = nnlab("predict", "run", "--input", typed[0], "--input", typed[1], "--json")
    np.testing.assert_allclose(probabilities(result), expected[[0, 0]], atol=1e-6)
    other.drop("Size").write_csv("lacking.csv")
    assert 'no column "size"' in refusal("predict", "run", "lacking.csv")
    assert "not seen in training (blue) in 1 row" in nnlab("predict", "run", "--input", "50,blue").err


def test_text_in_a_written_csv_cannot_run_as_a_formula(orchard):
    nnlab("predict", "run", "orchard.csv", "-o", "out.csv")
    rows = read_csv("out.csv")
    assert len(rows) == 200
    assert {row["prediction"] for row in rows} == {"'=cmd()", "no"}
    assert all(row["id"].startswith("'@") for row in rows)
