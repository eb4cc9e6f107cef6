"""An autoencoder's report shows its reconstructions, and the code that they were made from."""

import math
from dataclasses import dataclass

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.inference.importance import sample_of
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.base import Shape
from nnlab.model.plan import Node, Plan, walk
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.reconstruction import ReconstructionHead
from nnlab.report import pages

_SHOWN, _MOST_DOTS = 6, 600


@dataclass(frozen=True)
class Reconstructed:
    name: str
    error: float
    pictures: dict[str, str]


@dataclass(frozen=True)
class AutoencoderFacts:
    code_shape: Shape
    typical: list[Reconstructed]
    worst: list[Reconstructed]
    chart: Chart


def _code_node(plan: Plan) -> Node:
    """The code is the smallest thing that the network passes on. Of equal ones, the last is past its activation."""
    return min(reversed(plan.nodes[:-1] or plan.nodes), key=lambda node: math.prod(node.shape))


def _as_square(code: np.ndarray) -> np.ndarray:
    side = math.ceil(math.sqrt(code.size))
    return np.pad(code.ravel(), (0, -code.size % side), constant_values=code.min()).reshape(-1, side)


def _code_chart(codes: np.ndarray) -> Chart:
    """A code of over two numbers is shown along its two principal components."""
    if codes.shape[1] > 2 and len(codes) > 1:
        left, sizes, _ = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
        points, title = left[:, :2] * sizes[:2], "The codes, along the two directions in which they vary most"
    else:
        points, title = np.pad(codes, [(0, 0), (0, 1)]), "The codes"
    return Chart(title, "a dot for each example", [Series("", points[:, 0], points[:, 1], "dots")])


def autoencoder_facts(predictor: Predictor, examples: Examples, outputs: np.ndarray) -> AutoencoderFacts:
    head, encoder = predictor.head, predictor.preprocessor.inputs
    assert isinstance(head, ReconstructionHead)
    errors, node = head.errors(outputs, examples.y), _code_node(predictor.member_plan)
    # An ensemble's members each have their own code, so the first one's is shown.
    own = next(one for one in walk(predictor.plan.nodes) if one.key.removeprefix("members.0.") == node.key)
    noise = next(
        (one for one in predictor.plan.nodes[:2] if one.layer.is_random and one.shape == one.input_shape), None
    )

    def codes_of(x: np.ndarray) -> np.ndarray:
        return predictor.keras.probe.layer_outputs(x)[own.path].reshape(len(x), -1)

    def shown(row: int) -> Reconstructed:
        example, pictures = examples.subset(np.array([row])), {}
        if encoder.image_shape:
            x = example.x(slice(None))
            pictures["input"] = pages.picture(encoder.as_images(x)[0])
            if noise and math.prod(noise.shape) == x.size and predictor.preprocessor.scaling:
                pictures["in training"] = pages.picture(
                    predictor.keras.probe.disturbed(x, noise).reshape(encoder.shape)
                )
            pictures["code"] = pages.stretched(_as_square(codes_of(x))[None])[0]
            pictures["output"] = pages.picture(outputs[row].reshape(encoder.shape))
        return Reconstructed(pages.short_name(example.ids()[0]), float(errors[row]), pictures)

    ranked = np.argsort(errors)
    typical = np.unique(np.linspace(0.1, 0.9, _SHOWN) * len(ranked) // 1).astype(int)
    count = int(np.clip(2e8 // predictor.plan.activation_bytes, 2, _MOST_DOTS))
    chart = _code_chart(codes_of(sample_of(examples, count).x(slice(None))))
    return AutoencoderFacts(
        node.shape, list(map(shown, ranked[typical])), list(map(shown, ranked[::-1][:_SHOWN])), chart
    )
