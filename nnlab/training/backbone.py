"""A backbone turns the published files of a `Pretrained` layer into nnlab's weights and scaling."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from pydantic import BaseModel

from nnlab.config.file import ConfigFile
from nnlab.data.dataset import Dataset
from nnlab.errors import SettingError, listing
from nnlab.files import reading
from nnlab.model.backbones.hub import CONFIG, KEY, WEIGHTS, hub_folder
from nnlab.model.backbones.resnet import Architecture, published_names
from nnlab.model.layers.catalogue import Pretrained
from nnlab.model.layers.spatial import Conv2D
from nnlab.model.plan import Node, walk
from nnlab.model.scaling import Scaling
from nnlab.runs.folder import file_checksum
from nnlab.settings import Share

_NORMALIZATION = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}


class _Normalization(BaseModel):
    mean: tuple[float, float, float]
    std: tuple[Share, Share, Share]


@dataclass(frozen=True)
class Backbone:
    name: str
    folder: Path
    revision: str | None = None
    """This is the hub's commit, or None for a local folder."""

    def _described(self) -> dict[str, object]:
        with reading(self.folder / CONFIG, "a timm model's config"):
            return dict(json.loads((self.folder / CONFIG).read_bytes()))

    @property
    def architecture(self) -> Architecture:
        choices: tuple[Architecture, ...] = get_args(Architecture)
        if (found := self._described().get("architecture")) not in choices:
            stated = f"describes a {found}" if found else "is not in timm's form"
            raise SettingError(KEY, f"{self.folder / CONFIG} {stated}. nnlab builds timm's {listing(choices)}.")
        return found

    def as_record(self) -> dict[str, str | None]:
        return {"name": self.name, "revision": self.revision, "sha256": file_checksum(self.folder / WEIGHTS)}

    def scaled(self, dataset: Dataset, source: str) -> Dataset:
        """Has the model normalize pixels as the backbone's publisher did."""
        complaint = f"Pretrained takes images, and {source} holds none."
        white = dataset.preprocessor.inputs.require_images(("model", "layers", 0), complaint).white
        with reading(self.folder / CONFIG, "a timm model's config, with a mean and std in pretrained_cfg"):
            published = _Normalization.model_validate(self._described()["pretrained_cfg"])
        scaling = Scaling(mean=tuple(white * np.array(published.mean)), std=tuple(white * np.array(published.std)))
        return replace(dataset, preprocessor=dataset.preprocessor.model_copy(update={"scaling": scaling}))

    def weights(self, node: Node) -> dict[str, np.ndarray]:
        from safetensors.numpy import load_file

        weights, layers = {}, [inner for inner in walk([node]) if inner.stats.params]
        with reading(self.folder / WEIGHTS, f"the weights of a {self.architecture}"):
            tensors = load_file(self.folder / WEIGHTS)

            def take(name: str, shape: tuple[int, ...]) -> np.ndarray:
                if name not in tensors or tensors[name].shape != shape or not np.isfinite(tensors[name]).all():
                    raise ValueError(f"it needs {name}, as finite numbers of shape {shape}")
                return np.asarray(tensors.pop(name), np.float32)

            for inner, name in zip(layers, published_names(self.architecture), strict=True):
                if isinstance(inner.layer, Conv2D):
                    kernel = take(f"{name}.weight", (inner.shape[-1], inner.input_shape[-1], *inner.layer.kernel_size))
                    weights[f"{inner.key}.kernel"] = np.ascontiguousarray(kernel.transpose(2, 3, 1, 0))
                else:
                    for ours, theirs in _NORMALIZATION.items():
                        weights[f"{inner.key}.{ours}"] = take(f"{name}.{theirs}", inner.shape[-1:])
            if unused := [name for name in tensors if not re.match(r"fc\.|.*\.num_batches_tracked", name)]:
                raise ValueError(f"it has layers that this network lacks: {listing(unused, 3)}")
        return weights


def pretrained_layer(file: ConfigFile) -> Pretrained | None:
    first = file.config.model.layers[0]
    return first if isinstance(first, Pretrained) else None


def _with_layer(file: ConfigFile, layer: Pretrained, **changes: object) -> ConfigFile:
    layers = (layer.model_copy(update=changes), *file.config.model.layers[1:])
    return file.changed(model=file.config.model.model_copy(update={"layers": layers}))


def _local_folder(file: ConfigFile, layer: Pretrained) -> Path | None:
    folder = file.origin.resolve(KEY, layer.backbone)
    return folder if folder.is_dir() else None


def with_architecture(file: ConfigFile) -> ConfigFile:
    """A local folder says what it holds. Nothing is downloaded."""
    if (layer := pretrained_layer(file)) and not layer.architecture and (folder := _local_folder(file, layer)):
        return _with_layer(file, layer, architecture=Backbone(layer.backbone, folder).architecture)
    return file


def fetch_backbone(file: ConfigFile) -> tuple[ConfigFile, Backbone | None]:
    """Also returns the config with the backbone pinned, so that it repeats the run."""
    if (layer := pretrained_layer(file)) is None:
        return file, None
    if folder := _local_folder(file, layer):
        backbone = Backbone(str(folder), folder)
    else:
        folder = hub_folder(layer)
        backbone = Backbone(layer.backbone, folder, revision=folder.name)
    found = backbone.architecture
    if layer.architecture not in (None, found):
        raise SettingError(KEY, f"{backbone.name} is a {found}, not a {layer.architecture}. Remove architecture.")
    return _with_layer(file, layer, backbone=backbone.name, revision=backbone.revision, architecture=found), backbone
