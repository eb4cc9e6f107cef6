"""The pandas and Keras script that a user would write for a table, texts or a series: `train`, or else `predict`."""

import pickle
import sys
from pathlib import Path

import common
import numpy as np
import pandas as pd

common.hide_bystanders()
import keras  # noqa: E402

WINDOW, STEPS = 56, 14
job, kind, path = sys.argv[1:]
table = pd.read_csv(path)
if kind == "text":
    x = table["text"].to_numpy()
elif kind == "forecast":
    x = np.lib.stride_tricks.sliding_window_view(table["target"].to_numpy("float32"), WINDOW)
else:
    x = pd.get_dummies(table.drop(columns="target"))

if job == "predict":
    columns, mean, std = pickle.loads(Path("peer.pickle").read_bytes())
    if kind != "text":
        x = (
            (x[-1:] if kind == "forecast" else x.reindex(columns=columns, fill_value=0).to_numpy("float32")) - mean
        ) / std
    pd.DataFrame(keras.saving.load_model("peer.keras").predict(x, verbose=0)).to_csv("peer.csv")
    sys.exit()

columns, mean, std, first = getattr(x, "columns", None), 0, 1, []
if kind == "text":
    first = [keras.layers.TextVectorization(10_000, ngrams=2, output_mode="tf_idf")]
    first[0].adapt(x)
else:
    x = np.asarray(x, "float32")
    mean, std = x.mean(axis=0), x.std(axis=0) + 1e-6
    x = (x - mean) / std
if kind == "forecast":
    x, y, last, loss = x[:-STEPS], x[STEPS:, -STEPS:], keras.layers.Dense(STEPS), "mae"
else:
    y = table["target"].astype("category").cat.codes.to_numpy()
    last, loss = keras.layers.Dense(int(y.max()) + 1, "softmax"), "sparse_categorical_crossentropy"
model = keras.Sequential([*first, keras.layers.Dense(64, "relu"), keras.layers.Dense(64, "relu"), last])
model.compile("adam", loss)
model.fit(x, y, epochs=10, validation_split=0.2, verbose=0)
model.save("peer.keras")
Path("peer.pickle").write_bytes(pickle.dumps((columns, mean, std)))
