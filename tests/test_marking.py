"""A class fills in an exercise, checks it, and is marked."""

import re
from pathlib import Path

import pytest
from support import nnlab, read_csv, refusal

import nnlab as library

KEY = """\
# The total is 4,958.
model:
  input: [20, 20, 2]
  layers:
    - {type: Conv2D, filters: 5, strides: 1, kernel_size: 3, padding: valid}
    - {type: MaxPooling2D, pool_size: 1}
    - Flatten
    - {type: Dense, units: 3}
"""
RIGHT = ["95", "[18, 18, 5]", "0", "[18, 18, 5]", "0", "[1620]", "4863", "[3]", "4958"]


@pytest.fixture(autouse=True)
def exercise(own_folder):
    Path("key.yaml").write_text(KEY)
    nnlab("summary", "key.yaml", "--blank", "-o", "exercise.yaml")


def paper(changes, name="paper.yaml"):
    answers = iter(changes.get(index, answer) for index, answer in enumerate(RIGHT))
    text = re.sub("___", lambda _: next(answers), Path("exercise.yaml").read_text())
    Path(name).write_text(text, encoding="utf-8")
    return name


def verdicts(name, key="key.yaml"):
    answers = nnlab("summary", name, "--against", key, "--json", status=None).json["answers"]
    return {index: answer["verdict"] for index, answer in enumerate(answers) if answer["verdict"] != "right"}


def test_the_exercise_keeps_the_keys_settings_in_their_order():
    text = Path("exercise.yaml").read_text()
    assert "- {type: Conv2D, filters: 5, strides: 1, kernel_size: 3, padding: valid, expect: {params: ___" in text
    assert "pool_size: 1" in text
    assert "4,958" not in text


NOTATIONS = {
    0: ["5(18+1)", "(3²·2 + 1)×5", "3*3*2*5 + 5 = 95", "3*3*2 = 18*5 = 90+5 = 95", "[18+1]*5", "95 parameters", "95.0"],
    1: [
        "(18, 18, 5)", "(18,18,5)", "[None, 18, 18, 5]", "(None, 18, 18, 5)", "[null, 18, 18, 5]", "[?, 18, 18, 5]",
        "18×18×5", "18 x 18 x 5", "18*18*5", "(18x18x5)", "18, 18, 5", "18x18x5 = 1620",
        "[⌊(20 − 3)/1⌋ + 1 = 18, floor(17/1) + 1, 5]",
    ],
    5: ["1620", "1,620", "[1,620]", "(1620,)", "(None, 1620)", "18*18*5", "[18, 18, 5] = 1620"],
    6: ["4,863", "4 863", "4.863", "1,620*3 + 3", "1620x3+3 = 4,863"],
}  # fmt: skip


@pytest.mark.parametrize(("index", "answer"), [(index, one) for index, some in NOTATIONS.items() for one in some])
def test_usual_notations(index, answer):
    assert verdicts(paper({index: answer})) == {}


@pytest.mark.parametrize(
    ("index", "answer", "verdict"),
    [
        (0, "?", "missing"), (0, "", "missing"), (1, "[___, ___, ___]", "missing"), (0, "no idea", "unreadable"),
        (0, "5*(18+1", "unreadable"), (0, "*5", "unreadable"), (0, "95/2", "unreadable"), (0, "[95]", "unreadable"),
        (0, "a: b", "unreadable"), (0, "9**9**9", "unreadable"), (1, "[18, 18, 5", "unreadable"),
        (1, "[18, 18]", "wrong"), (1, "1620", "wrong"), (1, "[None, 18, 5]", "wrong"), (1, "[0, -1, 0]", "wrong"),
        (5, "[18, 18, 5]", "wrong"), (0, "18*5 + 5 = 96", "wrong"),
    ],
)  # fmt: skip
def test_a_bad_answer_loses_one_mark(index, answer, verdict):
    assert verdicts(paper({index: answer})) == {index: verdict}


def test_an_error_is_paid_for_once():
    carried = {1: "[20, 20, 5]", 3: "[20, 20, 5]", 5: "2,000", 6: "6003", 8: "6098"}
    assert verdicts(paper(carried)) == {1: "wrong"} | dict.fromkeys((3, 5, 6, 8), "carried")
    assert verdicts(paper(carried | {6: "6000"})) == {1: "wrong", 3: "carried", 5: "carried", 6: "wrong", 8: "wrong"}
    marks = nnlab("summary", paper({0: "18*5", 8: "4953"}), "--against", "key.yaml", "--json", status=1).json
    assert (marks["right"], marks["questions"], len(marks["carried"])) == (8, 9, 1)
    assert marks["wrong"] == ["model.layers.0.expect.params: you wrote 18*5 = 90, but it is (3·3)·2·5 + 5 = 95."]


def test_an_error_is_carried_through_a_block():
    text = """model:
  input: [4]
  layers:
    - {{type: Parallel, branches: [[], [{{type: Dense, units: 2, expect: {{params: {}, shape: {}}}}}]], expect: {}}}
    - {{type: Dense, units: 1, expect: {}}}
  expect: {}
"""
    Path("key.yaml").write_text(text.format(10, 2, 10, 7, 17))
    Path("paper.yaml").write_text(text.format(8, 3, 8, 8, 16))
    assert verdicts("paper.yaml") == {0: "carried", 1: "wrong", 2: "wrong", 3: "carried", 4: "carried"}


def test_a_folder_stands_for_its_papers_and_an_exercise_has_no_script():
    Path("answers").mkdir()
    names = [paper({}, "answers/ana.yaml"), paper({2: "?"}, "answers/ben.yml")]
    lines = nnlab("summary", "answers", "--against", "key.yaml", "--json", status=1).lines
    assert [(Path(line["name"]), line["right"]) for line in lines] == [(Path(names[0]), 9), (Path(names[1]), 8)]
    assert "would show the answers" in refusal("script", names[1])


def test_the_gradebook():
    Path("broken.yaml").write_text("model: [")
    names = [paper({}, "=2+2 é.yaml"), paper({0: "90", 2: "?", 8: "4953"}), "broken.yaml"]
    nnlab("summary", *names, "--against", "key.yaml", "-o", "marks.csv", status=1)
    rows = read_csv("marks.csv")
    assert [(row["file"], row["right"]) for row in rows] == [("'=2+2 é.yaml", "9"), (names[1], "7"), (names[2], "0")]
    columns = ("carried", "wrong", "missing", "layers.0.params", "layers.0.shape", "total.params")
    assert [rows[1][column] for column in columns] == ["1", "1", "1", "0", "1", "1"]
    assert "not valid YAML" in rows[2]["notes"] and "No answer for" in rows[1]["notes"]
    for taken in ("marks.csv", "key.yaml"):
        assert "never overwritten" in refusal("summary", "paper.yaml", "--against", "key.yaml", "-o", taken)
    assert read_csv("marks.csv") == rows


@pytest.mark.parametrize("others", [[], ["--json"], ["exercise.yaml"], ["softmax_toy", "--json"]])
def test_a_student_sees_no_answer(others):
    result = nnlab("summary", paper({0: "1", 1: "[7, 7, 7]", 3: "?", 5: "9", 6: "huh", 8: "2"}), *others, status=1)
    assert "wrong" in result.out
    assert "missing" in result.out
    assert not re.search("95|18|1,?620|863", result.out + result.err)


def test_a_student_checks_a_paper():
    assert "Of 9 answers: 0 right, 0 wrong, 9 missing." in nnlab("summary", "exercise.yaml", status=1).out
    assert "Of 9 answers: 9 right, 0 wrong, 0 missing." in nnlab("summary", paper({})).out
    assert "Of 9 answers: 8 right, 1 wrong, 0 missing." in nnlab("summary", paper({6: "1"}), status=1).out
    assert "is an exercise" in refusal("summary", "paper.yaml", "--sizes")
    view = library.summary("paper.yaml")
    assert (view.ok, view.to_dict()["right"]) == (False, 8)
    assert "863" not in repr(view) + view._repr_html_()
    Path("own.yaml").write_text("model: {input: [6], layers: [{type: Dense, units: 7, expect: ___}]}")
    assert nnlab("summary", "own.yaml", "--json", status=1).json["missing"] == ["model.layers.0.expect.params"]


def test_an_exercise_with_an_open_length():
    Path("key.yaml").write_text("model: {layers: [{type: Dense, units: 2, input_shape: (None, 3)}]}")
    text = nnlab("summary", "key.yaml", "--blank").out
    assert "input: [None, 3]" in text
    Path("paper.yaml").write_text(text.replace("shape: ___", "shape: (None, 2)").replace("___", "8"))
    assert verdicts("paper.yaml") == {}
    assert nnlab("summary", "paper.yaml", "--json").json["right"] == 3
