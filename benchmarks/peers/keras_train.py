"""The script that a user would write: build, compile, fit, evaluate, save. With --tuned, its two best switches."""

import os
import sys
import time

import common

is_tuned = "--tuned" in sys.argv
if is_tuned:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
job = common.read_job()
x_train, y_train, x_test, y_test = common.load_data(job)
common.hide_bystanders()

import keras  # noqa: E402


def build(layers: list[dict]) -> list:
    return [getattr(keras.layers, layer.pop("type"))(**layer) for layer in layers]


def connect(layers: list[dict], x: keras.KerasTensor) -> keras.KerasTensor:
    for layer in layers:
        if layer["type"] == "Residual":
            x = x + connect(layer["layers"], x)
        else:
            inputs = [x, x] if layer["type"] == "MultiHeadAttention" else [x]
            x = build([layer])[0](*inputs)
    return x


recipe, shape = job["train"], x_train.shape[1:]
keras.utils.set_random_seed(recipe["seed"])
layers = [{"type": "RandomFlip", "mode": "horizontal"}] * recipe["augment"]["flip"]
if shift := recipe["augment"]["shift"]:
    reach = {"height_factor": shift / shape[0], "width_factor": shift / shape[1]}
    layers.append({"type": "RandomTranslation", "fill_mode": "nearest", "interpolation": "nearest", **reach})
layers += job["layers"]
if any(layer["type"] == "Residual" for layer in layers):
    inputs = keras.Input(shape)
    model = keras.Model(inputs, connect(layers, inputs))
else:
    model = keras.Sequential([keras.Input(shape), *build(layers)])

steps = -(-len(x_train) // recipe["batch_size"])
model.compile(
    getattr(keras.optimizers, recipe["optimizer"].pop("type"))(**recipe["optimizer"]),
    "sparse_categorical_crossentropy",
    metrics=["accuracy"],
    steps_per_execution=min(steps, 256) if is_tuned else 1,
)
times = []
clock = keras.callbacks.LambdaCallback(
    on_epoch_begin=lambda *_: times.append(-time.perf_counter()),
    on_epoch_end=lambda *_: times.append(times.pop() + time.perf_counter()),
)
model.fit(x_train, y_train, batch_size=recipe["batch_size"], epochs=recipe["epochs"], verbose=2, callbacks=[clock])
_, accuracy = model.evaluate(x_test, y_test, verbose=0)
model.save("peer.keras")
common.report(accuracy, times)
