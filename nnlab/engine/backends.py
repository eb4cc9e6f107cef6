"""Puts a network and its stepper together for a device."""

from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.engine.devices import Device, select_device
from nnlab.engine.learner import Learner
from nnlab.engine.network import Network, build_network
from nnlab.engine.runtime import DeviceChoice, Threads
from nnlab.engine.stepper import Stepper
from nnlab.engine.tf_stepper import TensorFlowStepper
from nnlab.layers.plan import Plan
from nnlab.objective import Objective


def make_stepper(
    plan: Plan, dataset: Dataset, objective: Objective, recipe: Recipe, threads: Threads, choice: DeviceChoice
) -> tuple[Network, Stepper, Device]:
    device = select_device(choice, threads, recipe.precision == "mixed")
    network = build_network(plan, recipe.seed, dataset.encoding, objective, device.precision == "bfloat16")
    learner = Learner(network, dataset.encoding, objective, recipe)
    return network, TensorFlowStepper(learner, dataset.train, threads.shards if device.kind == "cpu" else 1), device
