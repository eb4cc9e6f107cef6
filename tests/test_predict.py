import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageOps
from sklearn import metrics
from support import dense, nnlab, probabilities, read_csv, refusal, sample, write_config

STOCK_KERAS = """
import json, sys
sys.modules["nnlab"] = None
import keras, numpy, tensorflow
model = keras.saving.load_model(sys.argv[1])
assert isinstance(model, tensorflow.keras.Sequential)
print(json.dumps(model.predict(numpy.load("x.npy")[..., None], verbose=0).tolist()))
"""


def test_stock_keras_opens_the_model_and_predicts_the_same(digits_run):
    np.save("x.npy", sample()[0][:50])
    stock = subprocess.run(
        [sys.executable, "-c", STOCK_KERAS, digits_run / "model.keras"], capture_output=True, check=True
    )
    ours = probabilities(nnlab("predict", digits_run, "x.npy", "--json"))
    np.testing.assert_allclose(ours, json.loads(stock.stdout), atol=1e-5)


def test_evaluate_agrees_with_scikit_learn(digits_run):
    chances, truth = probabilities(nnlab("predict", digits_run, "--test-index", "0-999", "--json")), sample()[1]
    ours, guesses = nnlab("evaluate", digits_run, "--json").json, chances.argmax(axis=1)
    assert (ours["examples"], ours["baseline"]["accuracy"]) == (1000, 0.1)
    assert ours["accuracy"] == metrics.accuracy_score(truth, guesses) > 0.94
    assert ours["loss"] == pytest.approx(metrics.log_loss(truth, chances))
    assert ours["confusion_matrix"] == metrics.confusion_matrix(truth, guesses).tolist()
    per_class = [list(figures.values()) for figures in ours["per_class"].values()]
    np.testing.assert_allclose(per_class, np.transpose(metrics.precision_recall_fscore_support(truth, guesses)))
    assert f"accuracy {ours['accuracy']:.1%} (95% interval" in nnlab("evaluate", digits_run).out


def test_every_form_of_one_input_gives_one_answer(digits_run):
    image = sample()[0][3]
    Path("scans").mkdir()
    Image.fromarray(image).convert("RGB").save("scans/a.PNG")
    ImageOps.invert(Image.fromarray(image)).save("inverted.bmp")
    for name, array in {"one": image, "flat": image.reshape(1, -1), "scaled": image[None, ..., None] / 255}.items():
        np.save(name, array)
    files = ["scans", "scans/a.PNG", "inverted.bmp", "one.npy", "flat.npy", "scaled.npy"]
    result = nnlab(
        "predict", digits_run, *files, "--input", ",".join(map(str, image.flat)), "--test-index", 3, "--json"
    )
    assert [line["id"] for line in result.lines[:4]] == ["scans/a.PNG", "scans/a.PNG", "inverted.bmp", "one.npy[0]"]
    np.testing.assert_allclose(probabilities(result), probabilities(result)[[-1] * 8], atol=1e-6)


def test_a_digit_drawn_dark_on_white_and_off_centre(digits_run):
    paper = Image.new("RGB", (400, 300), (235, 232, 225))
    ImageDraw.Draw(paper).line([(270, 30), (350, 28), (300, 150)], fill=(20, 20, 90), width=12)
    paper.save("seven.jpg")
    result = nnlab("predict", digits_run, "seven.jpg", "--json")
    assert result.json["prediction"] == "7"
    assert "seven.jpg: inverted to light on black, and centred" in result.err


def test_a_built_in_sets_classes_can_be_given_by_number():
    np.savez("points.npz", x=[[0, 2], [-2, -1.5], [2, -1.5]], y=[0, 1, 1])
    run = nnlab("train", "softmax_toy", "--json").json["run"]
    assert nnlab("evaluate", run, "points.npz", "--json").json["confusion_matrix"] == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]


def test_csv_and_picture(digits_run):
    result = nnlab("predict", digits_run, "--test-index", "5,0", "-o", "out.csv", "--plot", "out.png", "--json")
    rows = read_csv("out.csv")
    assert list(rows[0]) == [
        "id",
        "prediction",
        "confidence",
        *(f"prob_{digit}" for digit in range(10)),
        "notes",
        "actual",
    ]
    assert [row["id"] for row in rows] == ["mnist_sample test[5]", "mnist_sample test[0]"]
    assert [row["prediction"] for row in rows] == [str(label) for label in sample()[1][[5, 0]]]
    assert float(rows[1]["confidence"]) == pytest.approx(result.lines[1]["confidence"], rel=1e-5)
    assert (np.asarray(Image.open("out.png").convert("L")) < 30).mean() > 0.3  # Two digits on black.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Nothing to predict"),
        (["--test-index", "1000"], "from 0 to 999"),
        (["--input", "1,2"], "takes 784 finite numbers, but found 2"),
        (["missing.png"], "there is no file or folder missing.png"),
        (["small.npy"], "each example is 14×56, but this model takes 28×28×1"),
        (["broken.png", "empty.jpg"], "2 of 2 images cannot be used"),
        (["broken.png", "--plot", "broken.png"], "is not a picture that nnlab wrote"),
    ],
)
def test_bad_input(digits_run, arguments, message):
    np.save("small.npy", np.zeros((2, 14, 56)))
    Path("broken.png").write_bytes(b"\x89PNG\r\n\x1a\nnot really")
    Path("empty.jpg").touch()
    assert message in refusal("predict", digits_run, *arguments)


def test_a_plot_of_amounts_has_them_on_one_axis_with_their_intervals(monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda own, *more, **options: figures.append(own) or save(own, *more, **options)
    )
    nnlab("train", write_config([dense(1)], {"source": "line", "validation": 0.2}, {"epochs": 2}), "--out", "run")
    lines = nnlab("predict", "run", "--test-index", "0-3", "--plot", "p.png", "--json").lines
    (axes,) = figures[-1].axes
    assert [list(dots.get_xdata()) for dots in axes.lines] == [
        [line[key] for line in lines] for key in ("prediction", "actual")
    ]
    assert [list(ends[:, 0]) for ends in axes.collections[0].get_segments()] == [
        [line["low"], line["high"]] for line in lines
    ]
