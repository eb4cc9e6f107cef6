"""A table is read as it was written, and in use exactly as it was in training."""

import contextlib
import gzip
import json
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dense, nnlab, read_csv, refusal, use_export, write_config

from nnlab.config.file import data_from_options
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_split
from nnlab.errors import InputError
from nnlab.preprocessing.labels import positions_in


def read(content=None, name="t.csv", encoder=None, **settings):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    data = data_from_options({"source": name, "target": "y"} | settings)
    return read_split(name, ReadRequest(data, encoder, labelled=not encoder), "train")


def values(raw, name="a"):
    return raw.inputs[name].gather(raw.rows).to_list()


def column(*cells, separator=","):
    return "\n".join([f"a{separator}y", *(f"{cell}{separator}{'pq'[row % 2]}" for row, cell in enumerate(cells))])


def day(text):
    return float(np.datetime64(text, "s").astype(int) / 86_400)


@pytest.mark.parametrize("other", ['"3,4"', "192.168.100.200"])
def test_an_unused_column_decides_no_decimal_mark(other):
    content = f"a,other,y\n5.123,{other},p\n2.456,{other},q\n"
    assert values(read(content, ignore=["other"])) == [5.123, 2.456]
    assert values(read(content, encoder=read(column(1.5, 2.5), "old.csv").encoder)) == [5.123, 2.456]


def test_a_cell_with_two_readings_gets_trainings_unless_the_file_contradicts_it():
    encoder = read(column("5.200", "1.300,5", separator=";")).encoder
    assert values(read("a\tb\n5.200\t3\n", encoder=encoder)) == [5200]
    assert values(read("a\tb\n5.25\t3\n", encoder=encoder)) == [5.25]
    with pytest.raises(InputError, match=r"5\.200 could .* also has 5\.25\. .*--decimal"):
        read("a\tb\n5.200\t3\n5.25\t3\n", encoder=encoder)
    assert values(read(encoder=encoder, decimal=".")) == [5.2, 5.25]


def test_hundreds_beside_what_may_be_thousands_are_asked_about():
    with pytest.raises(InputError, match=r"2\.190 could have a decimal mark or a thousands mark"):
        read(column(595, "2.190", "19.500", separator="\t"))
    assert values(read(column(5, "2.190", "19.500", separator="\t"))) == [5, 2.19, 19.5]


def test_one_date_never_flips_the_others():
    encoder = read(column("10/13/2024", "01/02/2024")).encoder
    assert values(read("a\n03/04/2024\n", encoder=encoder)) == [day("2024-03-04")]
    assert values(read("a\n13/10/2024\n", encoder=encoder)) == [day("2024-10-13")]
    with pytest.raises(InputError, match=r"03/04/2024 could .* training had the month first, .* 13/10/2024"):
        read("a\n03/04/2024\n13/10/2024\n", encoder=encoder)


NUMBERS = st.sampled_from(["5.123", "1,234", "3,4", "2.5", "7", "1.234,5", "-999", "", "12 kg"])
DATES = st.sampled_from(["01/02/2024", "13/02/2024", "02/13/2024", "2024-03-04", ""])
ROW = st.tuples(NUMBERS, DATES, st.sampled_from(["Red", "red", "blue", "NA"]), NUMBERS | DATES)


@pytest.mark.slow
@settings(max_examples=120)
@given(
    st.sampled_from(["1.5", "1,5", "2"]),
    st.sampled_from(["13/01/2024", "2024-01-13"]),
    ROW,
    st.lists(ROW, max_size=3),
    st.lists(ROW, max_size=3),
)
def test_other_rows_and_unused_columns_never_change_a_rows_features(number, date, row, above, below):
    trained = read(f"a\td\tc\ty\n{number}\t{date}\tred\tp\n900\t2025-06-06\tblue\tq\n", "old.tsv")
    encoder = trained.encoder.fit(trained, trained.rows, standardize=False)
    found = []
    for rows, width, index in (([row], 3, 0), ([*above, row, *below], 4, len(above)), ([*below, row], 4, len(below))):
        lines = [("a", "d", "c", "unused"), *rows]
        with contextlib.suppress(InputError):
            raw = read("".join("\t".join(line[:width]) + "\n" for line in lines), encoder=encoder)
            found.append(encoder.transform(raw)[index].tolist())
    assert all(features == found[0] for features in found)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["00501", "10001"], "category", ["00501", "10001"]),
        (["01", "12"], "number", [1, 12]),
        (["20240315", "20231231"], "date", [day("2024-03-15"), day("2023-12-31")]),
        (["2024-03", "2023-12"], "date", [day("2024-03-01"), day("2023-12-01")]),
        (["2024-03-01-06:00:00", "2024-01-13 오후 3:00:00"], "date", [day("2024-03-01T06"), day("2024-01-13T15")]),
        (["BB", "Bb", "bb"], "category", ["BB", "Bb", "bb"]),
        (["Red", "red", "blue"], "category", ["red", "red", "blue"]),
        (["T", "N", "F"], "category", ["t", "n", "f"]),
        (["3.2-", "4"], "number", [-3.2, 4]),
        (["'1.5'", "'-2'"], "number", [1.5, -2]),
        ([f"{n}.5 kg" for n in range(12)], "number", [n + 0.5 for n in range(12)]),
        ([1, 2, 3, 4, 5, -999, "-999.0"], "number", [1, 2, 3, 4, 5, None, None]),
        ([1, 2, 3, 4, 5, 9999, 9999], "number", [1, 2, 3, 4, 5, None, None]),
        ([-150, -20, 0, 90, 170, -200, -200], "number", [-150, -20, 0, 90, 170, -200, -200]),
    ],
)
def test_values_stay_what_they_are(cells, kind, expected):
    raw = read(column(*cells))
    assert (raw.encoder.column_kinds, values(raw)) == ({"a": kind}, expected)
    assert values(read(encoder=raw.encoder)) == expected


def test_excels_day_numbers_are_dates_in_a_column_named_so():
    assert values(read("order_date,y\n45366,p\n45367,q\n"), "order_date") == [day("2024-03-15"), day("2024-03-16")]


def test_another_unit_or_a_bound_is_a_problem_with_its_true_cause():
    encoder = read(column(*(f"{n} kg" for n in range(12)))).encoder
    for cell in ("5 lb", "<0.5"):
        with pytest.raises(InputError, match=f'"{cell}", which is not a number'):
            read(f"a,b\n3 kg,1\n{cell},1\n", encoder=encoder)


def test_a_merge_is_reported_and_spellings_that_the_target_tells_apart_stay_apart(capsys):
    read(column("Red", "red", "blue"))
    assert 'In "a", reading Red = red' in capsys.readouterr().err
    assert set(values(read(column(*["m", "M"] * 30)))) == {"m", "M"}
    assert set(values(read(column(*["m", "m", "M", "M", "f", "f"] * 30)))) == {"m", "f"}


def test_names_and_classes_stay_as_written():
    raw = read("t,T,y\n1,3,01\n2,4,001\n5,6,1\n")
    assert (values(raw, "t"), values(raw, "T"), set(raw.labels.classes)) == ([1, 2, 5], [3, 4, 6], {"01", "001", "1"})
    assert read("T,t\n7,8\n", encoder=raw.encoder).inputs.row(0) == (8, 7)
    assert read("a,y\n1,EU\n2,NA\n", columns={"y": "category"}).labels.classes == ("EU", "NA")


def test_numbered_classes_may_have_a_rare_one():
    Path("t.csv").write_text("a,y\n" + "".join(f"{n % 7}.5,{n % 24}\n" for n in range(720)) + "1,24\n")
    assert nnlab("init", "t.csv", "--json").json["task"] == "classification"


@pytest.mark.parametrize("separator", [" ", ", "])
def test_tags_between_spaces_or_commas_are_several_labels(separator):
    tags = ["sun", "cloud", "road", "sun|cloud", "sun|road", "cloud|road"]
    Path("t.csv").write_text("a,y\n" + "".join(f'{n}.5,"{tags[n % 6].replace("|", separator)}"\n' for n in range(60)))
    assert nnlab("init", "t.csv", "--json").json["names"] == ["cloud", "road", "sun"]


@pytest.mark.slow
def test_markers_go_into_the_config_and_hold_in_predict_and_in_an_export():
    rows = [f"{-999 if n % 9 == 0 else n % 17},{-999 if n % 20 == 1 else n % 13 + 0.5}" for n in range(100)]
    Path("t.csv").write_text("\n".join(["a,y", *rows]))
    assert nnlab("init", "t.csv", "--json").json["examples"] == 95
    assert yaml.safe_load(Path("t.yaml").read_text())["data"]["missing"] == {"a": [-999], "y": [-999]}
    nnlab("train", "t.yaml", "train.epochs=2", "--out", "run")
    marked, empty = nnlab("predict", "run", "--input", "a=-999", "--input", "a=NA", "--json").lines
    assert marked["prediction"] == empty["prediction"]
    usage = nnlab("export", "run", "-o", "model.onnx").out
    for cell in (-999, "-"):
        assert use_export(usage, {"a": cell})[1] == pytest.approx([empty["prediction"]], 1e-5)
    assert values(read(column(1, "unknown", 3, 4), missing=["Unknown"])) == [1, None, 3, 4]


SHOPS = [f"{'ns'[n // 6]},{n + 1},{10 * n + 5}.5" for n in range(12)]


@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        ([*SHOPS, "Total,78,726"], [12]),
        ([*SHOPS, ",78,726"], [12]),
        ([*SHOPS, "Average,6.5,60.5"], [12]),
        ([*SHOPS[:6], "n total,21,183", *SHOPS[6:], "s total,57,543", "Grand Total,78,726"], [6, 13, 14]),
        ([*SHOPS, "total,3,17"], []),
    ],
)
def test_a_row_of_totals_is_no_example(rows, skipped):
    assert read("\n".join(["shop,a,y", *rows])).skipped.tolist() == skipped


def test_short_rows_and_runaway_quotes_are_listed_and_cost_no_other_row():
    rows = [f"{'pq'[n % 2]},{n},ok" for n in range(20)]
    rows[3], rows[5], rows[15] = "p,ok", 'p,5,"loose', 'p,15,cap 2"'
    with pytest.raises(InputError, match="row 5: it has fewer cells") as raised:
        read("\n".join(["y,a,note", *rows]))
    assert "row 7: a quotation mark is not closed" in str(raised.value)
    assert values(read(skip_bad=True)) == [n for n in range(20) if n not in (3, 5)]
    assert values(read('y\ta\np\t"Keep it\nq\twin\np\tok\n')) == ['"keep it', "win", "ok"]


def test_many_like_problems_make_one_line():
    with pytest.raises(InputError, match='row 2: the target "y" is missing, and so in 149 more rows') as raised:
        read("a,y\n" + "1,\n" * 150 + "2,p\n3,q\n")
    assert str(raised.value).count("\n") == 2


def zipped(files):
    with zipfile.ZipFile("made.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return Path("made.zip").read_bytes()


CLEAN = "a,b,y\n1.5,2,p\n-3,4,q q\n"


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("t.data", lambda: " a    b  y\n 1.5  2  p\n-3    4  q\n"),
        ("t.txt", lambda: '"a"\t"b"\t"y"\n"1"\t1.5\t2\t"p"\n"2"\t-3\t4\t"q q"\n'),
        ("t.jsonl", lambda: '{"a": 1.5, "b": 2, "y": "p"}\n\n{"y": "q q", "b": "4", "a": -3}\n'),
        ("t.json", lambda: json.dumps([{"a": 1.5, "b": 2, "y": "p"}, {"a": -3, "b": 4, "y": "q q"}], indent=1)),
        ("t.csv.gz", lambda: gzip.compress(CLEAN.encode())),
        ("t.zip", lambda: zipped({"data/t.csv": CLEAN, "README.txt": "Hello", "__MACOSX/._t.csv": ""})),
    ],
)
def test_ordinary_formats_open(name, make):
    raw = read(make(), name)
    assert (values(raw)[:2], values(raw, "b")[:2], raw.labels.classes[0]) == ([1.5, -3], [2, 4], "p")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("t.arff", "@relation t\n@attribute a numeric\n@data\n1\n", "ARFF"), ("t.sav", "$FL2", "SPSS")],
)
def test_other_formats_are_refused_by_name(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_a_packed_table_has_the_same_limit_on_its_size(monkeypatch):
    monkeypatch.setattr("nnlab.files.usable_memory", lambda: 10**6)
    for name, content in (("t.csv.gz", gzip.compress(b"1," * 10**6)), ("t.zip", zipped({"t.csv": "1," * 10**6}))):
        with pytest.raises(InputError, match="the limit is half of this machine's memory"):
            read(content, name)


def test_an_encoding_is_named_once_and_korean_classes_open_in_excel():
    Path("t.csv").write_bytes(("온도,y\n" + "".join(f"{n}.5,{'배감'[n % 2]}\n" for n in range(20))).encode("cp949"))
    assert "--encoding" in refusal("init", "t.csv")
    assert "not a text encoding" in refusal("init", "t.csv", "--encoding", "zip")
    nnlab("init", "t.csv", "--encoding", "cp949")
    nnlab("train", "t.yaml", "train.epochs=1", "--out", "run")
    nnlab("predict", "run", "t.csv", "-o", "out.csv")
    assert Path("out.csv").read_bytes().startswith("\ufeffid,prediction,confidence,prob_감".encode())


def test_a_headerless_model_takes_a_first_row_of_text_as_data():
    encoder = read("red,1,p\nblue,2,q\nred,3,p\n", target="column_3").encoder
    assert read("green,NA\n", encoder=encoder, target="column_3").inputs.rows() == [("green", None)]


def test_a_workbooks_merged_cells_errors_durations_and_hidden_sheets():
    book = openpyxl.Workbook()
    for row in (["shop", "a", "took", "y"], ["n", 1, timedelta(hours=25), "p"], [None, 2, timedelta(minutes=1), "q"]):
        book.active.append(row)
    book.active.append(["s", "#DIV/0!", timedelta(0), "p"])
    book.active.merge_cells("A2:A3")
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save("t.xlsx")
    with pytest.raises(InputError, match='row 4: "a" is "#DIV/0!"'):
        read(name="t.xlsx")
    raw = read(name="t.xlsx", skip_bad=True)
    assert (values(raw, "shop"), values(raw, "took")) == (["n", "n"], [90_000, 60])


def test_written_predictions_are_exact_and_can_be_joined_back():
    rows = "".join(f"{n % 3},{n % 11}.5,{1_699_999_998 + 1000 * n}\n" for n in range(40))
    Path("t.csv").write_text(f"store_id,a,y\n{rows}")
    nnlab("train", write_config([dense(1)], {"source": "t.csv", "ignore": "store_id"}, {"epochs": 1}), "--out", "run")
    lines = nnlab("predict", "run", "--test-index", "0-7", "-o", "out.csv", "--json").lines
    written = read_csv("out.csv")
    assert [float(row["prediction"]) for row in written] == [line["prediction"] for line in lines]
    assert [float(row["actual"]) for row in written] == [1_699_998_998 + 1000 * int(row["id"]) for row in written]
    assert "this is for images" in refusal("train", "net.yaml", "data.resize=pad")


def test_a_stray_period_makes_no_new_class():
    assert read("a,y\n1,cat\n2,dog\n3,dog.\n4,etc.\n").labels.classes == ("cat", "dog", "etc.")
    assert positions_in(["<=50K", ">50K"], [">50K.", "<=50K."]).tolist() == [1, 0]


def test_an_error_in_json_lines_names_its_line():
    with pytest.raises(InputError, match="line 4"):
        read('{"a": 1, "y": "p"}\n\n{"a": 2, "y": "q"}\n{"a": 3, "y": q}\n', "t.jsonl")
