"""Writes a run's model files."""

import numpy as np

from nnlab.console import notice
from nnlab.files import writing
from nnlab.runs import folder
from nnlab.runs.checkpoint import write_arrays
from nnlab.workflows.trained import Predictor

TOLERANCE = 1e-5
# Plain Keras keeps every layer's output until it is done.
_COMPARED_BYTES = 32_000_000


def _agreeing_copy(predictor: Predictor, weights: dict[str, np.ndarray]) -> bytes:
    from nnlab.model.onnx.graph import logits_graph
    from nnlab.model.onnx.runtime import onnx_function

    graph = logits_graph(predictor.plan, predictor.preprocessor.scaling, weights)
    train, count = predictor.dataset.train, int(np.clip(_COMPARED_BYTES // predictor.plan.activation_bytes, 2, 64))
    x = train.x(slice(0, None, -(-len(train) // count)))
    theirs = predictor.head.from_keras_output(predictor.network.predict(x))
    ours = predictor.outputs(onnx_function(graph)(x))
    if not (difference := abs(ours - theirs).max()) <= TOLERANCE * abs(theirs).max():
        raise ValueError(f"its outputs differ from Keras's by {difference:.1e}")
    return graph


def save_model(predictor: Predictor) -> list[str]:
    """Returns the files' names. From here on, `trained` predicts as the saved run will."""
    assert predictor.run is not None
    path, weights = predictor.run.path, predictor.network.weights()
    write_arrays(path / folder.WEIGHTS, weights)
    with writing(path / folder.KERAS_MODEL) as scratch:
        predictor.network.model.save(scratch)
    try:
        predictor.onnx_copy = _agreeing_copy(predictor, weights)
    except Exception as error:  # Whatever is wrong with the copy, the run itself is sound.
        notice(f"No ONNX copy is kept ({str(error).partition(chr(10))[0]}); predictions will go through Keras.")
        (path / folder.ONNX_MODEL).unlink(missing_ok=True)
        return [folder.WEIGHTS, folder.KERAS_MODEL]
    with writing(path / folder.ONNX_MODEL) as scratch:
        scratch.write_bytes(predictor.onnx_copy)
    return list(folder.MODEL_FILES)
