"""The usual transfer script, on nnlab's backbone, head and split: keras_photos.py MODEL RECIPE GOAL"""

import json
import sys

import common

common.hide_bystanders()

import keras  # noqa: E402

saved, recipe, goal = keras.saving.load_model(sys.argv[1]), json.loads(sys.argv[2]), float(sys.argv[3])
keras.utils.set_random_seed(recipe["seed"])
pooled = next(
    index for index, layer in enumerate(saved.layers) if isinstance(layer, keras.layers.GlobalAveragePooling2D)
)
backbone = keras.Model(saved.input, saved.layers[pooled].output)
backbone.trainable = False
model = keras.Sequential(
    [backbone, *(type(layer).from_config(layer.get_config()) for layer in saved.layers[pooled + 1 :])]
)

form = {"image_size": saved.input_shape[1:3], "crop_to_aspect_ratio": True, "label_mode": "categorical"}
train, validation, test = (
    keras.utils.image_dataset_from_directory(part, batch_size=recipe["batch_size"], **form)
    for part in ("train", "validation", "test")
)
model.compile(
    keras.optimizers.AdamW(recipe["optimizer"]["learning_rate"], recipe["optimizer"]["weight_decay"]),
    keras.losses.CategoricalCrossentropy(label_smoothing=recipe["label_smoothing"]),
    metrics=["accuracy"],
)
stop = keras.callbacks.LambdaCallback(
    on_epoch_end=lambda _, logs: setattr(model, "stop_training", logs["val_accuracy"] >= goal)
)
history = model.fit(train, validation_data=validation, epochs=recipe["epochs"], callbacks=[stop], verbose=2)
accuracy = model.evaluate(test, verbose=0)[1]
model.save("peer.keras")
print(json.dumps({"accuracy": accuracy, "epochs": len(history.epoch)}))
