"""ONNX Runtime against LiteRT, as the runtime for a run's light copy."""

import sys
import tempfile
from pathlib import Path

from measure import measure, processor
from training import NNLAB

from nnlab.machine import usable_cores

OPENERS = {
    "onnx": """
import onnxruntime
def opened():
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda x: session.run(None, {"input": x})
""",
    "litert": """
from ai_edge_litert.interpreter import Interpreter
def opened():
    runner = Interpreter(path, num_threads=1).get_signature_runner()
    return lambda x: runner(input=x)
""",
}
# As nnlab would use either: a batch of 32 on each core.
TIMED = """
x, batches = np.ones((32, *json.load(open(path + ".json"))["input"]["shape"][1:]), np.float32), int(sys.argv[2])
def work(run):
    for _ in range(batches):
        run(x)
runs, started = [opened() for _ in range(int(sys.argv[3]))], time.perf_counter()
list(ThreadPoolExecutor(len(runs)).map(work, runs))
print(json.dumps({"rate": 32 * batches * len(runs) / (time.perf_counter() - started)}))
"""
START = "import json, sys, time, numpy as np\nfrom concurrent.futures import ThreadPoolExecutor\npath = sys.argv[1]"

print(f"{processor()}\n\n| Model | Runtime | One batch, whole process | Images a second |\n| --- | --- | ---: | ---: |")
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for name in ("fashion_cnn", "fashion_best"):
        measure(
            [
                *NNLAB,
                "train",
                name,
                "data.source=fashion_mnist_sample",
                "data.limit=200",
                "train.epochs=1",
                "--out",
                name,
            ],
            folder,
        )
        for form, opener in OPENERS.items():
            measure([*NNLAB, "export", name, "--format", form, "-o", f"{name}.{form}"], folder)
            script = [sys.executable, "-c", START + opener + TIMED, f"{name}.{form}"]
            once = min(measure([*script, 1, 1], folder).seconds for _ in range(3))
            print(
                f"| {name} | {form} | {once:.2f} s | "
                f"{measure([*script, 200, usable_cores()], folder).facts['rate']:,.0f} |"
            )
