"""These checks refuse a network that cannot be trained. They need neither data nor NumPy."""

from nnlab.config.recipe import Recipe
from nnlab.errors import SettingError
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.layers.core import Dense
from nnlab.model.plan import Plan, walk


def check_trainable(plan: Plan, recipe: Recipe) -> None:
    nodes = list(walk(plan.nodes))
    learning = [index for index, node in enumerate(nodes) if node.trainable_params]
    if not learning:
        raise SettingError(("model", "layers"), "no layer has trainable weights, so there is nothing to train.")
    if late := [node for node in nodes[learning[0] + 1 :] if node.layer.vocabulary_size]:
        raise SettingError(
            late[0].path, "an Embedding looks up whole numbers, so nothing below it can learn. Put it first."
        )
    thresholds = [node for node in nodes[learning[0] :] if node.layer.output_activation in STEP_ACTIVATIONS]
    is_one_layer = len(learning) == 1 and isinstance(nodes[learning[0]].layer, Dense) and thresholds == nodes[-1:]
    if recipe.optimizer.type == "Perceptron":
        if not is_one_layer or recipe.loss:
            raise SettingError(
                ("train", "optimizer"),
                "the perceptron rule trains one Dense layer with a heaviside or sign activation, and takes no loss. "
                "It has no error signal for hidden units; use sigmoid units and another optimizer.",
            )
    elif thresholds:
        fix = "Set train.optimizer: perceptron, or use" if is_one_layer else "Use"
        raise SettingError(
            thresholds[0].path,
            f"backpropagation cannot pass through {thresholds[0].layer.output_activation}: a step's slope is 0 "
            f"wherever it has one, so no weight would change. {fix} sigmoid or tanh.",
        )
