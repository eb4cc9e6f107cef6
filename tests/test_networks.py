"""The shipped networks beyond the MLP and the CNN: gates, perceptrons, branches, sequences and transfer."""

from pathlib import Path

import keras
import numpy as np
import pytest
from support import ROOT, dense, nnlab, probabilities, refusal, weights_of, write_config

from nnlab.data.builtin.toys import make_toy


def on_test_set(*arguments):
    return nnlab("train", *arguments, "--json").json["test"]


def test_xnor_gates_gives_its_truth_table_with_no_training():
    lines = nnlab("predict", "xnor_gates", "--test-index", "0-3", "--json").lines
    assert {line["id"]: line["prediction"] for line in lines} == {"0,0": "1", "0,1": "0", "1,0": "0", "1,1": "1"}
    sums = [nnlab("trace", "xnor_gates", "--input", line["id"], "--json").json["layers"][1]["sums"] for line in lines]
    np.testing.assert_allclose(np.ravel(sums), [10, -10, -10, 10], atol=0.01)
    assert not Path("runs").exists()
    assert "Train it first: nnlab train xor_mlp" in refusal("predict", "xor_mlp", "--input", "0,1")
    assert "needs 2 rows" in refusal("summary", "xnor_gates", "model.layers.1.weights.kernel=[[20, 20]]")


def test_threshold_gates_set_by_hand_need_no_data():
    hidden = dense(2, "heaviside", weights={"kernel": [[1, 1], [1, 1]], "bias": [-1.5, -0.5]})
    config = write_config([hidden, dense(1, "sign", weights={"kernel": [-1, 1], "bias": -0.5})], input=[2])
    rows = [word for row in ("0,0", "0,1", "1,0", "1,1") for word in ("--input", row)]
    assert [line["prediction"] for line in nnlab("predict", config, *rows, "--json").lines] == ["0", "1", "1", "0"]


@pytest.mark.parametrize(("gate", "activation"), [("and", "heaviside"), ("or", "sign"), ("not", "heaviside")])
def test_the_perceptron_learns_what_a_line_can_part(gate, activation):
    overrides = [f"data.source={gate}", f"model.layers.0.activation={activation}"]
    assert on_test_set("perceptron_and", *overrides, "--out", "run")["accuracy"] == 1
    x, y = make_toy(gate)["test"]
    stock = np.ravel(keras.saving.load_model("run/model.keras")(x.astype("float32")))
    assert stock.tolist() == (y if activation == "heaviside" else 2 * y - 1).tolist()


def test_the_perceptron_rule_and_its_limit():
    assert on_test_set("perceptron_and", "data.source=xor")["accuracy"] <= 0.75
    # From w = (1, −1), b = 0, AND is wrong at 1,0 (e = −1) and 1,1 (e = 1); one batch takes the mean of the four.
    on_test_set(
        "perceptron_and",
        "model.layers.0.weights={kernel: [1, -1], bias: 0}",
        "train.epochs=1",
        "train.batch_size=4",
        "--out",
        "run",
    )
    np.testing.assert_allclose(np.ravel(weights_of("run")["layers.0.kernel"]), [1, -1 + 0.1 / 4])


def test_backpropagation_through_a_step_is_refused():
    assert "a step's slope is 0" in refusal("train", "perceptron_and", "train.optimizer=sgd")
    assert "cannot pass through sign" in refusal("train", "xor_mlp", "model.layers.0.activation=sign")
    assert "trains one Dense layer" in refusal("train", "xor_mlp", "train.optimizer=perceptron")


@pytest.mark.parametrize(
    ("name", "metric", "least"),
    [
        ("xor_mlp", "accuracy", 1),
        ("linear_1_3_2_1", "r2", 0.98),
        ("regression_mlp", "r2", 0.85),
        ("wide_deep", "r2", 0.9),
        ("multilabel_mlp", "accuracy", 0.96),
        ("lstm_tokens", "accuracy", 0.99),
    ],
)
def test_shipped_networks_learn(name, metric, least):
    assert on_test_set(name)[metric] >= least


def test_two_inputs_and_two_outputs_in_stock_keras():
    assert on_test_set("wide_deep_aux", "--out", "run")["r2"] > 0.9
    x = make_toy("curves")["test"][0][:5].astype("float32")
    main, auxiliary = keras.saving.load_model("run/model.keras")({"wide": x[:, :5], "deep": x[:, 2:]})
    lines = nnlab("predict", "run", "--test-index", "0-4", "--json").lines
    np.testing.assert_allclose(main, [list(line["prediction"].values()) for line in lines], atol=1e-5)
    assert auxiliary.shape == (5, 2)


def test_blocks_are_checked_inside():
    assert "model.layers.0.branches.1.0.expect.params: expected 240" in (
        nnlab("summary", "wide_deep", "model.layers.0.branches.1.0.expect=240", status=1).out
    )
    config = write_config([{"type": "Residual", "layers": [dense(3)]}], input=[2])
    assert "cannot add its layers' 3 to the shortcut's 2" in refusal("summary", config)
    assert "start each branch with one Input" in refusal("summary", "wide_deep_aux", "model.layers.0.branches.0=[]")


def test_a_token_out_of_range_is_refused():
    assert "train[0] holds 9, but the Embedding takes whole numbers from 0 to 8" in (
        refusal("train", "lstm_tokens", "model.layers.0.input_dim=9")
    )


@pytest.mark.slow
def test_transfer_beats_training_from_scratch():
    scratch = ["model.transfer=null", "model.layers.0.trainable=true", "model.layers.2.trainable=true"]
    results = [
        [on_test_set("transfer", f"train.seed={seed}", *more)["accuracy"] for more in ([], scratch)]
        for seed in range(5)
    ]
    transferred, from_scratch = np.mean(results, axis=0)
    assert transferred > from_scratch + 0.02
    assert [path.name for path in Path("runs").glob("*source*")] == ["transfer_source-1"]
    source, frozen = weights_of("runs/transfer_source-1"), weights_of("runs/transfer-1")
    np.testing.assert_array_equal(frozen["layers.2.kernel"], source["layers.2.kernel"])
    assert nnlab("summary", "transfer", "--json").json["trainable_params"] == 56_645 - 416 - 4_640
    assert "Make them the same" in refusal("train", "transfer", "model.layers.0.filters=8")


def test_transferred_layers_get_their_inputs_scaled_as_before():
    x = np.random.default_rng(0).normal(5, 2, (200, 2))
    np.savez("a.npz", x=x, y=x[:, 0] > 5)
    np.savez("b.npz", x=x[:40] + 3, y=x[:40, 0] > 2)
    nnlab("train", write_config([dense(2)], "a.npz"), "--out", "first")
    still = {"epochs": 1, "optimizer": {"type": "SGD", "learning_rate": 1e-12}}
    nnlab("train", write_config([dense(2)], "b.npz", still, transfer={"run": "first", "layers": 1}), "--out", "second")
    np.testing.assert_allclose(
        *(probabilities(nnlab("predict", run, "b.npz", "--json")) for run in ("first", "second")), atol=1e-6
    )


def test_a_class_fills_in_a_blank_and_is_marked():
    blank = nnlab("summary", "mnist_mlp", "--blank").out
    assert blank.count("params: ___") == 3
    assert "235" not in blank
    right = blank.replace("params: ___", "params: 784*300 + 300", 1).replace("params: ___", "params: 3010", 1)
    answers = {
        "right": right.replace("___", "238510"),
        "wrong": right.replace("___", "238200"),
        "missing": right,
        "changed": right.replace("___", "238510").replace("relu", "tanh"),
        "broken": "model: [",
    }
    for name, text in answers.items():
        Path(f"{name}.yaml").write_text(text)
    key = ["--against", ROOT / "configs/mnist_mlp.yaml"]
    lines = nnlab("summary", *(f"{name}.yaml" for name in answers), *key, "--json", status=1).lines
    assert [(line["right"], line["ok"]) for line in lines] == [
        (3, True),
        (2, False),
        (2, False),
        (0, False),
        (0, False),
    ]
    assert lines[2]["missing"] == ["model.expect.params"]
    assert lines[3]["fault"] == "the network was changed: model.layers.0 differs"
    assert "3/3" in nnlab("summary", "right.yaml", *key).out
