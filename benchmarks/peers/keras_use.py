"""The scripts that a user would write to use a model or read data: keras_use.py TASK ARGUMENTS..."""

import json
import sys
import time

import common
import numpy as np

common.hide_bystanders()
sys.modules["pandas"] = None

import keras  # noqa: E402

task, *arguments = sys.argv[1:]
if task == "images":
    started = time.perf_counter()
    size = (int(arguments[2]),) * 2
    for _ in keras.utils.image_dataset_from_directory(arguments[0], color_mode=arguments[1], image_size=size):
        pass
    print(json.dumps({"reading": time.perf_counter() - started}))
    sys.exit()

model = keras.saving.load_model(arguments[0])
if task == "summary":
    model.summary()
elif task == "one":
    image = keras.utils.img_to_array(keras.utils.load_img(arguments[1], color_mode="grayscale", target_size=(28, 28)))
    print(model.predict(image[None], verbose=0).argmax())
else:
    saved = np.load(arguments[1])
    chances = model.predict(saved["x"], batch_size=int(arguments[2]), verbose=0)
    print((chances.argmax(axis=1) == saved["y"]).mean())
