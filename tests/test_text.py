"""Text is learnt from a column or from folders, in any script, and read the same way by every interface."""

import csv
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from support import dense, load, nnlab, probabilities, record_of, refusal, use_export, write_config

import nnlab as package
from nnlab.data.readers.tables.columns import find_kind
from nnlab.preprocessing.encoders.columns.text import TextColumnEncoder
from nnlab.preprocessing.encoders.text.ngrams import find_ngrams
from nnlab.preprocessing.encoders.text.words import ngrams_of, words_of
from nnlab.server.app import make_app
from nnlab.workflows.trained import open_trained

FILLERS = [
    "the",
    "a",
    "film",
    "was",
    "and",
    "it",
    "this",
    "very",
    "quite",
    "plot,",
    "actors",
    "really",
    "story",
    "we",
    "saw",
    "last",
    "night",
    "with",
    "friends",
]
TELLING = {"bad": ["awful", "boring", "dreadful"], "good": ["superb", "lovely", "gripping"]}


def reviews(count, seed=0, fillers=FILLERS, telling=TELLING, space=" "):
    random = np.random.default_rng(seed)
    labels = random.choice(list(telling), count)
    texts = [[*random.choice(fillers, random.integers(4, 12)), random.choice(telling[label])] for label in labels]
    return [space.join(random.permutation(words)) for words in texts], labels.tolist()


def write(path, **columns):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def trained(source, *options, overrides=("train.folds=1",)):
    return nnlab("train", nnlab("init", source, *options, "--json").json["config"], *overrides, "--json").json


@pytest.fixture(scope="module")
def review_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviews")
    texts, labels = reviews(400)
    nnlab("init", write(folder / "reviews.csv", review=texts, mood=labels), "-o", folder / "reviews.yaml")
    nnlab("train", folder / "reviews.yaml", "train.folds=2", "--out", folder / "run")
    return folder / "run"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don\u2019t STOP!!", ["don't", "stop", "!", "!"]),
        ("\uff26\uff52\uff45\uff45 £5", ["free", "£", "5"]),
        ("我爱猫。abc", ["我", "爱", "猫", "。", "abc"]),
        ("정말 재미있어요", ["정말", "재미있어요"]),
        ("हिन्दी फ़िल्म", ["हिन्दी", "फ़िल्म"]),
        ("cafe\u0301 👍", ["café", "👍"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


@settings(max_examples=60)
@given(st.lists(st.text("ab é'猫한,", max_size=12), min_size=1, max_size=6))
def test_the_bulk_search_finds_what_the_snippets_function_does(texts):
    for block, presence in enumerate(find_ngrams(texts)):
        found = [{presence.terms[index] for index in np.flatnonzero(row)} for row in presence.matrix.toarray()]
        assert found == [ngrams_of(text)[block] for text in texts]


def test_the_weights_are_scikit_learns_tf_idf_of_the_training_texts():
    texts, _ = reviews(80)
    column = TextColumnEncoder(name="text", most_terms=10_000).fit(pl.Series(texts[:60]))
    ours = column.model_copy(update={"most_kept": 1000}).as_sparse(pl.Series(texts)).toarray()
    first = 0
    for block, (vocabulary, length) in enumerate(zip(column.vocabularies, (1, 0.5), strict=True)):
        theirs = TfidfVectorizer(analyzer=lambda text, block=block: ngrams_of(text)[block], min_df=2).fit(texts[:60])
        assert set(vocabulary.terms) == set(theirs.vocabulary_)
        expected = theirs.transform(texts).toarray()[:, [theirs.vocabulary_[term] for term in vocabulary.terms]]
        np.testing.assert_allclose(ours[:, first : first + len(vocabulary.terms)], length * expected, atol=3e-4)
        first += len(vocabulary.terms)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (reviews(100)[0], "text"),
        ([text.upper() for text in reviews(100)[0]], "text"),
        (reviews(60)[0] * 20, "text"),
        ([f"这部电影真的很好看{chr(0x4E00 + index)}" for index in range(100)], "text"),
        ([f"Braund{index}, Mr. Owen Harris" for index in range(100)], "category"),
        (["neither agree nor disagree", "I do not agree at all", "I agree very much"] * 40, "category"),
    ],
    ids=["sentences", "capitals", "repeated", "Chinese", "names", "a survey's answers"],
)
def test_text_is_told_from_categories(cells, kind):
    assert find_kind(pl.Series("column", cells)) == kind


def test_every_interface_gives_one_answer(review_run):
    sentence = "Well, the plot; was SUPERB = yes"
    typed = nnlab("predict", review_run, "--input", sentence, "--json")
    assert (typed.json["prediction"], typed.json["notes"]) == ("good", [])
    expected = probabilities(typed)[0]
    Path("lines.txt").write_text(f"{sentence}\n\nawful, boring\n")
    client = TestClient(make_app(open_trained(review_run)), "http://localhost")
    bodies = [{"json": {"rows": [sentence]}}, {"json": {"review": sentence}}, {"json": [sentence]}]
    bodies.append({"content": sentence, "headers": {"content-type": "text/plain"}})
    found = [
        probabilities(nnlab("predict", review_run, "lines.txt", "--json"))[0],
        probabilities(nnlab("predict", review_run, write("new.csv", Review=[sentence]), "--json"))[0],
        package.load(review_run).predict([sentence]).select("prob_bad", "prob_good").row(0),
        use_export(nnlab("export", review_run).out, {"review": sentence})[1],
        *(list(client.post("/predict", **body).json()["predictions"][0]["probabilities"].values()) for body in bodies),
        keras.saving.load_model(review_run / "model.keras")(package.load(review_run).features([sentence]))[0],
    ]
    np.testing.assert_allclose(found, [expected] * len(found), atol=1e-5)


def test_a_text_that_says_nothing_known_gets_a_note(review_run):
    lines = nnlab("predict", review_run, "--input", "", "--input", "zzz qqq", "--json").lines
    assert [line["notes"] for line in lines] == [
        ["The text is empty."],
        ['No word of "review" is one that the model knows.'],
    ]


def test_explain_shows_the_words_that_decided(review_run):
    words = nnlab("explain", review_run, "--json").json["words"]
    assert {label: set(list(words[f"For {label}"])[:3]) for label in TELLING} == {k: set(v) for k, v in TELLING.items()}
    row = nnlab("explain", review_run, "--input", "we saw a dreadful film last night", "--json").json
    word, effect = next(iter(row["words"]["review"].items()))
    assert (word, effect > 0) == ("dreadful", row["output"] == "bad")
    # Beside stronger words, a good word must not be said to speak for "bad".
    good = nnlab("explain", review_run, "--input", " ".join(TELLING["good"]), "--json").json
    assert all((effect > 0) == (good["output"] == "good") for effect in good["words"]["review"].values())
    assert "dreadful" in (review_run / "report.html").read_text()


def test_the_linear_model_is_scikit_learns(review_run):
    predictor = open_trained(review_run)
    train, test = predictor.dataset.train, predictor.dataset.test
    x, new = (predictor.preprocessor.inputs.sparse_features(examples) for examples in (train, test))
    # A softmax over two classes has two columns of weights, which halves the penalty.
    expected = LogisticRegression(C=20).fit(x, train.y).predict_proba(new)
    logits = predictor.load_linear_model().logits(predictor.preprocessor, test)
    np.testing.assert_allclose(predictor.head.outputs(logits), expected, atol=0.02)


@pytest.mark.parametrize(
    ("fillers", "telling", "space", "new"),
    [
        (
            ["이", "영화는", "배우가", "정말", "어제", "친구와", "봤는데", "이야기가"],
            {"a": ["지루했다", "지루해요"], "b": ["재밌다", "재밌어요"]},
            " ",
            "재밌네",
        ),
        (
            ["这部", "电影", "演员", "昨天", "朋友", "故事", "我们", "觉得"],
            {"a": ["无聊", "糟糕"], "b": ["精彩", "好看"]},
            "",
            "太精彩了",
        ),
    ],
    ids=["Korean", "Chinese"],
)
def test_other_scripts(fillers, telling, space, new):
    texts, labels = reviews(300, 1, fillers, telling, space)
    result = trained(write("reviews.csv", text=texts, label=labels))
    assert result["test"]["accuracy"] > 0.95
    assert nnlab("predict", result["run"], "--input", new, "--json").json["prediction"] == "b"


def test_a_folder_for_each_class():
    for index, (text, label) in enumerate(zip(*reviews(200), strict=True)):
        Path("reviews", label).mkdir(parents=True, exist_ok=True)
        Path("reviews", label, f"{index}.TXT").write_text(
            text.replace(" ", "\r\n", 2), "utf-16" if index % 9 else "utf-8"
        )
    Path("reviews/bad/empty.txt").touch()
    shutil.make_archive("packed", "zip", ".", "reviews")
    assert nnlab("init", "packed.zip", "--json").json["examples"] == 200
    result = trained("reviews")
    assert result["test"]["accuracy"] > 0.9
    Path("one.txt").write_text("The film,\nwas lovely")
    assert nnlab("predict", result["run"], "one.txt", "--json").json["prediction"] == "good"
    assert len(nnlab("predict", result["run"], "reviews/good", "--json").lines) == len(
        list(Path("reviews/good").iterdir())
    )
    Path("reviews/good/latin.txt").write_bytes("caf\xe9".encode("cp1252"))
    assert "--encoding cp1252" in refusal("init", "reviews", "-o", "again.yaml")


@pytest.mark.slow
def test_text_beside_numbers_beats_either_half():
    texts, labels = reviews(1200)
    random = np.random.default_rng(1)
    size, town = random.normal(50, 10, 1200).round(1), random.choice(["Ash", "Elm", "Oak"], 1200)
    price = (10 * (np.array(labels) == "good") + (size - 50) / 2 + random.normal(size=1200)).round(2)
    write("homes.csv", notes=texts, size=size, town=town, price=price)
    scores = {}
    for ignored in ("notes", "size", "town"):
        shutil.copy("homes.csv", f"without_{ignored}.csv")
        result = trained(f"without_{ignored}.csv", "--target", "price", "--ignore", ignored)
        scores[ignored] = result["test"]["r2"]
    assert max(scores["notes"], scores["size"]) < 0.6 < 0.9 < scores["town"]
    row = {"notes": "a superb plot", "size": 61.5}
    predicted = nnlab("predict", result["run"], "--input", "notes=a superb plot,size=61.5", "--json").json
    assert predicted["low"] < predicted["prediction"] < predicted["high"]
    assert use_export(nnlab("export", result["run"]).out, row)[1] == pytest.approx([predicted["prediction"]], 1e-4)
    assert set(nnlab("explain", result["run"], "--json").json["importance"]) == {"notes", "size"}


EMBEDDING = {"type": "Embedding", "input_dim": 50, "output_dim": 8}


@pytest.mark.parametrize(
    "layers",
    [
        [dense(8, "relu")],
        [EMBEDDING, "GlobalAveragePooling1D"],
        [EMBEDDING, {"type": "Conv1D", "filters": 8, "kernel_size": 3}, "GlobalMaxPooling1D"],
        [EMBEDDING, {"type": "LSTM", "units": 8}],
    ],
    ids=["Dense", "average", "Conv1D", "LSTM"],
)
def test_the_textbooks_models_train_on_raw_text(layers):
    texts, labels = reviews(400)
    data = {"source": write("reviews.csv", text=texts, label=labels), "target": "label"}
    recipe = {"epochs": 8, "optimizer": {"type": "Adam", "learning_rate": 0.02}}
    result = nnlab("train", write_config([*layers, dense(1, "sigmoid")], data, recipe), "--out", "run", "--json")
    assert result.json["test"]["accuracy"] > 0.95
    assert "model.onnx" in record_of("run")["checksums"]
    assert ("mask_zero: true" in Path("run/config.yaml").read_text()) == (layers[0] is EMBEDDING)
    lines = nnlab("export", "run").out
    for sentence in ("A gripping, new story", "", "boring " * 40):
        expected = probabilities(nnlab("predict", "run", "--input", sentence, "--json"))[0]
        np.testing.assert_allclose(use_export(lines, {"text": sentence})[1], expected, atol=1e-5)
    row = nnlab("explain", "run", "--input", "it was a lovely night", "--json").json
    assert next(iter(row["words"]["text"])) == "lovely"


def test_an_embedding_beside_other_columns_is_refused_with_the_way_out():
    texts, labels = reviews(100)
    data = {"source": write("reviews.csv", text=texts, stars=np.arange(100) % 7, label=labels), "target": "label"}
    message = refusal("train", write_config([EMBEDDING, "Flatten", dense(2, "softmax")], data))
    assert "also has stars. Leave those out with data.ignore" in message


def test_only_training_rows_give_words_and_copies_stay_on_one_side():
    texts, labels = reviews(100)
    texts = [f"{text} own{index}" for index, text in enumerate(texts)]
    write("twice.csv", text=[*texts, *map(str.upper, texts)], label=labels * 2)
    dataset = load("twice.csv", target="label")
    trained_on = set((dataset.train.rows % 100).tolist())
    assert trained_on.isdisjoint(dataset.test.rows % 100)
    known = dataset.preprocessor.inputs.known_words("text")
    assert {index for index in range(100) if f"own{index}" in known} == trained_on


@pytest.mark.slow
def test_tune_and_python_take_text():
    texts, labels = reviews(200)
    run = package.fit(texts, labels, overrides=["train.folds=1"])
    assert run.predict("how awful")["prediction"].to_list() == ["bad"]
    search = json.loads(nnlab("tune", run.path, "--trials", "2", "--json").out)
    assert [trial["state"] in ("finished", "pruned") for trial in search["results"]] == [True, True]
