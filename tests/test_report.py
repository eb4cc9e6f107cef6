"""The pages, in real Chromium."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import dense, nnlab, record_of, write_config

from nnlab.config.file import load_config
from nnlab.report.wording import warning
from nnlab.runs.record import Record

NAMES = ['<b>&"', "</svg><img src=x onerror=alert(1)>"]


@pytest.fixture
def visit(browser):
    """In dark mode, a page may fetch nothing, and must not be wider than a desktop or, last, a phone."""
    page, fetched = browser.new_page(viewport={"width": 360, "height": 740}, color_scheme="dark"), []
    page.on("request", lambda request: request.url.startswith("data:") or fetched.append(request.url))

    def open_page(path):
        fetched.clear()
        page.goto(address := Path(path).resolve().as_uri())
        assert fetched == [address]
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 20, 26)"
        return page

    yield open_page
    page.close()


def test_an_image_run(visit, digits_run):
    page, metrics = visit(digits_run / "report.html"), nnlab("evaluate", digits_run, "--json").json
    assert page.locator(".headline b").all_inner_texts() == [
        f"{one['accuracy']:.1%}" for one in (metrics, metrics["linear"], {"accuracy": 0.1})
    ]
    cells = [int(text.replace("·", "0")) for text in page.locator(".matrix td").all_inner_texts()]
    assert cells == np.ravel(metrics["confusion_matrix"]).tolist()
    assert "(5·5)·1·12 + 12 = 312" in page.inner_text("main")
    wrong = [
        line
        for line in nnlab("predict", digits_run, "--test-index", "0-999", "--json").lines
        if line["prediction"] != line["actual"]
    ]
    assert (
        page.locator(".pictures img").first.get_attribute("alt")
        == max(wrong, key=lambda line: line["confidence"])["id"]
    )
    assert page.eval_on_selector_all(".tiles img", "all => all.map(i => i.naturalWidth)") == [5] * 12 + [28] + [24] * 12
    Path("again.yaml").write_text(short := page.locator("pre").inner_text())
    assert load_config("again.yaml").config == load_config(digits_run).config
    assert "use_bias" not in short
    verdict = page.inner_text(".verdict")
    assert f"right {metrics['accuracy']:.1%} of the time" in verdict and "1,000 examples that it never" in verdict


def test_names_stay_text_in_a_report_and_a_comparison(visit):
    x = np.random.default_rng(0).normal(size=(200, 2))
    pl.DataFrame({"<i>a": x[:, 0], "b": x[:, 1], "label": np.take(NAMES, x.sum(axis=1) > 0)}).write_csv("t.csv")
    config = write_config([dense(2)], "t.csv", path="<u>.yaml")
    runs = [nnlab("train", config, f"train.epochs={epochs}", "--json").json["run"] for epochs in (2, 3)]
    page = visit(f"{runs[0]}/report.html")
    for text in (*NAMES, "<u>", "Decision regions: b against <i>a", "ROC"):
        assert text in page.inner_text("main")
    assert page.locator("u, img, script, td b, th b, svg i").count() == 0

    assert [line["settings"] for line in nnlab("report", *runs, "--json").lines] == [
        {"train.epochs": 2},
        {"train.epochs": 3},
    ]
    page = visit("comparison.html")
    assert [name.removesuffix(" ★") for name in page.locator("thead th").all_inner_texts()[1:3]] == ["<u>-1", "<u>-2"]
    assert page.locator("svg").first.locator("polyline").evaluate_all("all => all.map(p => p.points.length)") == [2, 3]
    assert f"{record_of(runs[1])['metrics']['test']['accuracy']:.0%}" in nnlab("report", *runs).out


def test_a_comparison_shows_the_layers_of_differing_networks_and_marks_the_better(visit):
    for name, hidden in (("flat", []), ("deep", [dense(8, "tanh")])):
        recipe = {"epochs": 60, "optimizer": {"type": "Adam", "learning_rate": 0.1}}
        nnlab("train", write_config([*hidden, dense(1, "sigmoid")], "xor", recipe), "--out", name)
    printed, page = nnlab("report", "flat", "deep").out, visit("comparison.html")
    rows = [row.split("\t") for row in page.locator("tr:has-text('layer')").all_inner_texts()]
    last = "Dense units: 1, activation: sigmoid"
    assert rows == [["layer 0", "–", "Dense units: 8, activation: tanh"], ["layer 1", f"{last} (its layer 0)", last]]
    for text in (printed, page.inner_text("main")):
        assert "deep ★" in text and "units: 8, activation: tanh" in text


def test_a_tables_mistakes_show_their_values_unless_examples_are_left_out(visit):
    size = np.random.default_rng(0).uniform(10, 90, 4000).round(2)
    other, noise = np.random.default_rng(1).normal(0, 9, (2, 4000))
    pl.DataFrame({"size": size, "other": other, "target": 3 * size + noise}).write_csv("t.csv")
    nnlab("train", write_config([dense(1)], "t.csv", {"epochs": 2}), "--out", "run")
    lines = nnlab("predict", "run", "--test-index", "0-799", "--json").lines
    worst = max(lines, key=lambda line: abs(line["prediction"] - line["actual"]))
    value = f"{size[int(worst['id']) - 1]:g}"

    page = visit("run/report.html")
    assert page.locator("h2").all_inner_texts()[:2] == ["What the answer depends on", "The largest errors"]
    assert value in page.locator("table:has-text('Actual') tbody tr").first.inner_text().split()
    assert "holds examples" in page.inner_text("#examples") and str(Path.cwd()) not in page.content()

    nnlab("report", "run", "--no-examples")
    page = visit("run/report-without-examples.html")
    assert "holds no examples" in page.inner_text("#examples")
    assert value not in page.inner_text("main") and page.locator("circle + circle + circle + circle").count() == 0


def test_twelve_long_class_names_can_be_told_apart_and_the_matrix_is_whole(visit):
    names = [f"Department of Applied Natural Sciences, laboratory number {number}" for number in range(10, 22)]
    x = np.random.default_rng(0).uniform(0, 12, 600)
    pl.DataFrame({"x": x, "label": np.take(names, x.astype(int))}).write_csv("t.csv")
    nnlab("train", write_config([dense(12)], "t.csv", {"epochs": 2}), "--out", "run")
    page = visit("run/report.html")
    page.set_viewport_size({"width": 1280, "height": 740})
    rows = page.locator(".matrix tr:has(td) th").all_inner_texts()
    assert [row[-2:] for row in rows] == [name[-2:] for name in names]
    last = page.locator(".matrix td").last
    assert last.evaluate(
        "cell => cell.getBoundingClientRect().right <= cell.closest('div').getBoundingClientRect().right"
    )


def test_of_many_rows_the_worst_errors_are_drawn_and_the_sampling_is_stated(visit):
    x = np.random.default_rng(0).normal(size=5000)
    y = x + 6 * (np.arange(5000) % 200 == 7)
    pl.DataFrame({"x": x, "target": y}).write_csv("t.csv")
    nnlab("train", write_config([dense(1)], "t.csv", {"optimizer": "sgd", "epochs": 3}), "--out", "run")
    lines = nnlab("predict", "run", "--test-index", "0-999", "--json").lines
    far_off = sum(line["actual"] - line["prediction"] > 3 for line in lines)
    chart = visit("run/report.html").locator("figure:has-text('Residuals')")
    heights = np.array(chart.locator("g circle").evaluate_all("dots => dots.map(dot => dot.cy.baseVal.value)"))
    assert len(heights) <= 600
    assert (heights < (heights.min() + heights.max()) / 2).sum() == far_off > 1
    assert "worst of 1,000 examples, and a sample" in chart.inner_text()


@pytest.mark.slow
def test_regression_and_the_hidden_code(visit):
    nnlab("train", "linear_1_3_2_1", "--out", "line")
    page = visit("line/report.html")
    assert page.locator("figure:has-text('Residuals of y') g circle").count() == 200

    nnlab("train", "onehot_10_3_10", "--out", "code")
    first = Path("code/report.html").read_text()
    Path("code/report.html").unlink()
    nnlab("report", "code")
    assert (
        Path("code/report.html").read_text().partition("The network")[2][:3000]
        == first.partition("The network")[2][:3000]
    )
    shown = visit("code/report.html").locator("figure:has-text('hidden code') td").all_inner_texts()
    with np.load("code/weights.npz") as weights:
        code = 1 / (1 + np.exp(-weights["layers.0.kernel"] - weights["layers.0.bias"]))
    np.testing.assert_allclose(np.array(shown, float), code.ravel(), atol=0.006)


def test_it_says_when_a_run_overfitted_or_never_learnt(digits_run):
    data = {"source": "mnist_sample", "limit": 50, "validation": 0.1}
    config = write_config(
        [dense(64, "relu"), dense(10)], data, {"epochs": 40, "optimizer": {"type": "Adam", "learning_rate": 0.02}}
    )
    for run, overrides, words in (
        ("a", [], "This run overfitted after epoch"),
        (
            "b",
            [
                "train.optimizer.learning_rate=1e-12",
                "model.layers.1.kernel_initializer=zeros",
                "model.layers.0.kernel_initializer=zeros",
            ],
            "never learnt",
        ),
    ):
        assert words in nnlab("train", config, *overrides, "--out", run).out
        assert words in Path(run, "report.html").read_text()
    assert 'class="warning"' not in (digits_run / "report.html").read_text()


def test_a_high_loss_is_not_overfitting():
    history = [{"epoch": n, "loss": 9 - n, "val_loss": 20 - n} for n in range(1, 6)]
    assert warning(None, history, Record.model_construct()) is None
