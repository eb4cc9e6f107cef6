"""These checks refuse a network that cannot be trained. They need neither data nor NumPy."""

from collections.abc import Mapping
from itertools import pairwise

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Muon, Recipe
from nnlab.config.sections import Config, data_of
from nnlab.config.shapes import model_shape_for, reconstructs
from nnlab.console import byte_size
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.errors import InputError, SettingError, quoted
from nnlab.machine import usable_memory
from nnlab.model.frozen import unfrozen
from nnlab.model.layers.base import STEP_ACTIVATIONS, Shape
from nnlab.model.layers.core import Dense, Input
from nnlab.model.plan import Plan, walk
from nnlab.preprocessing.tasks import TASKS, check_last_layers


def check_trainable(plan: Plan, recipe: Recipe) -> None:
    nodes = list(walk(plan.nodes))
    learning = [index for index, node in enumerate(nodes) if node.trainable_params]
    if not learning:
        raise SettingError(("model", "layers"), "no layer has trainable weights, so there is nothing to train.")
    after_learning = pairwise(nodes[learning[0] :])
    if late := [node for before, node in after_learning if node.layer.looks_up and not before.layer.is_named_input]:
        complaint = "an Embedding looks up whole numbers, so nothing below it can learn. Put it first."
        raise SettingError(late[0].path, complaint)
    names = [node.layer.name for node in nodes if node.layer.name]
    for name in recipe.optimizer.exclude_layers if isinstance(recipe.optimizer, Muon) else ():
        if name not in names:
            raise SettingError(("train", "optimizer"), f"no layer is named {name}. Give one name: {name}.")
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


def stated_shape(config: Config) -> Shape | None:
    """Returns the model's input shape, if that is known without reading the data."""
    if config.data and (facts := BUILT_IN.get(config.data.source)):
        return model_shape_for(config.model, facts.shape, config.data.source)
    return config.model.input


def check_output(plan: Plan, config: Config) -> None:
    """Checks the last layers as far as that is possible without reading the data."""
    check_last_layers(plan)
    data = data_of(config)
    if facts := BUILT_IN.get(data.source):
        task = data.task or ("reconstruction" if reconstructs(config.model, facts.shape) else facts.task)
        TASKS[task].objective(plan, config.train, data.classes or facts.names, data.source)


def check_embeddings(plan: Plan, vocabulary_sizes: Mapping[str, int]) -> None:
    """An embedded column's feature is a category's number, which only an Embedding of enough rows can take."""
    takers = [branch for branch in plan.nodes[0].branches if branch]
    for feature, (name, size) in enumerate(vocabulary_sizes.items()):
        own = [
            branch
            for branch in takers
            if isinstance(branch[0].layer, Input) and feature in branch[0].layer.positions(plan.input_shape)
        ]
        if not own or any(len(branch) < 2 or (branch[1].layer.vocabulary_size or 0) < size for branch in own):
            raise SettingError(
                ("data", "embed"),
                f"{quoted(name)} needs a branch of a first Parallel layer, with an Input of features: [{feature}] and "
                f"then an Embedding with an input_dim of at least {size}. nnlab init writes such a network.",
            )


def training_bytes(plan: Plan, recipe: Recipe, examples: int | None) -> int:
    largest = unfrozen(plan, recipe.fine_tune.blocks) if recipe.fine_tune else plan
    return largest.training_bytes(min(recipe.batch_size, examples or recipe.batch_size), recipe.optimizer.slots)


def check_memory(file: ConfigFile, plan: Plan, examples: int | None) -> None:
    recipe = file.config.train
    needed, available = training_bytes(plan, recipe, examples), usable_memory()
    if needed <= available:
        return
    fix = "Lower train.batch_size"
    if plan.training_bytes(1, recipe.optimizer.slots) >= available:
        largest = max(walk(plan.nodes), key=lambda node: node.stats.params)
        fix = f"Shrink model.{largest.key} ({largest.stats.params:,} parameters)"
    raise InputError(
        f"{file.origin.path}: training needs about {byte_size(needed)} of memory, and this machine has "
        f"{byte_size(available)}. {fix}."
    )
