"""A `Pretrained` layer's published files: finding them, and turning them into our weights."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
from pydantic import BaseModel, Field

from nnlab.config.file import ConfigFile
from nnlab.console import byte_size, notice
from nnlab.encoding import Scaling
from nnlab.errors import InputError, SettingError, listing
from nnlab.files import reading
from nnlab.layers.catalogue import Pretrained
from nnlab.layers.plan import Step, make_plan, walk
from nnlab.layers.resnet import Architecture, published_names
from nnlab.layers.spatial import Conv2D
from nnlab.runs.folder import file_checksum

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_KEY = ("model", "layers", 0, "backbone")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_NORMALIZATION = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}
_Share = Annotated[float, Field(gt=0, le=1)]


class _InputForm(BaseModel):
    mean: tuple[float, float, float]
    std: tuple[_Share, _Share, _Share]


@dataclass(frozen=True)
class Backbone:
    name: str
    folder: Path
    revision: str | None = None
    """The hub's commit; None for a local folder."""

    def _described(self) -> dict[str, object]:
        with reading(self.folder / CONFIG, "a timm model's config"):
            return dict(json.loads((self.folder / CONFIG).read_bytes()))

    @property
    def architecture(self) -> Architecture:
        choices: tuple[Architecture, ...] = get_args(Architecture)
        if (found := self._described().get("architecture")) not in choices:
            stated = f"describes a {found}" if found else "is not in timm's form"
            raise SettingError(_KEY, f"{self.folder / CONFIG} {stated}. nnlab builds timm's {listing(choices)}.")
        return found

    def as_record(self) -> dict[str, str | None]:
        return {"name": self.name, "revision": self.revision, "sha256": file_checksum(self.folder / WEIGHTS)}

    def scaling(self, white: float) -> Scaling:
        with reading(self.folder / CONFIG, "a timm model's config, with a mean and std in pretrained_cfg"):
            form = _InputForm.model_validate(self._described()["pretrained_cfg"])
        return Scaling(mean=tuple(white * np.array(form.mean)), spread=tuple(white * np.array(form.std)))

    def weights(self, step: Step) -> dict[str, np.ndarray]:
        from safetensors.numpy import load_file

        weights, layers = {}, [inner for inner in walk([step]) if inner.working.params]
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
    model = file.config.model
    return file.changed(
        model=model.model_copy(update={"layers": (layer.model_copy(update=changes), *model.layers[1:])})
    )


def _local_folder(file: ConfigFile, layer: Pretrained) -> Path | None:
    folder = file.origin.resolve(_KEY, layer.backbone)
    return folder if folder.is_dir() else None


def with_architecture(file: ConfigFile) -> ConfigFile:
    """A local folder says what it holds. Nothing is downloaded."""
    if (layer := pretrained_layer(file)) and not layer.architecture and (folder := _local_folder(file, layer)):
        return _with_layer(file, layer, architecture=Backbone(layer.backbone, folder).architecture)
    return file


def _downloaded_copy(layer: Pretrained) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(layer.backbone, name, revision=layer.revision) for name in (CONFIG, WEIGHTS)]
    return Path(found[0]).parent if isinstance(found[0], str) and isinstance(found[1], str) else None


def _download_size(layer: Pretrained) -> str:
    """With the 1,000-class head that the file also holds."""
    plan = make_plan([layer.model_copy(update={"mid_features": False})], (32, 32, 3))
    return byte_size(plan.weight_bytes + 4 * 1000 * (plan.output_shape[-1] + 1))


def _check_hub_name(name: str) -> None:
    if not _HUB_NAME.fullmatch(name):
        raise SettingError(_KEY, f"there is no folder {name}; a model on the hub is named like timm/resnet18.a1_in1k.")


def pending_download(name: str) -> str | None:
    """The backbone and its size, unless it is already on this machine."""
    _check_hub_name(name)
    size = _download_size(layer := Pretrained(type="Pretrained", backbone=name))
    return None if _downloaded_copy(layer) else f"{name} ({size})"


def _download(layer: Pretrained) -> Path:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    notice(f"Downloading {layer.backbone} ({_download_size(layer)}) from the Hugging Face hub, once.")
    try:
        # With no network this fails at once, where a download would try again for half a minute.
        get_hf_file_metadata(hf_hub_url(layer.backbone, CONFIG, revision=layer.revision), timeout=60)
        folder = Path(hf_hub_download(layer.backbone, CONFIG, revision=layer.revision)).parent
        hf_hub_download(layer.backbone, WEIGHTS, revision=folder.name)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError):
        at = f" at revision {layer.revision}" if layer.revision else ""
        raise SettingError(
            _KEY,
            f"{layer.backbone} is not a folder here, and the hub has no {CONFIG} and {WEIGHTS} under that name{at}. "
            "Check the spelling; a private model needs HF_TOKEN.",
        ) from None
    except Exception as error:  # The client's errors for a broken connection share no base class.
        cause = "the hub cannot be reached"
        if isinstance(error, errors.HfHubHTTPError):
            cause = f"the hub answered {error.response.status_code}; check the name"
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        raise InputError(
            f"Cannot download {layer.backbone} ({cause}), and there is no cached copy. The ways out:\n"
            "  - Connect to the internet, or set HF_ENDPOINT to a mirror, and run this again.\n"
            f"  - Fetch {CONFIG} and {WEIGHTS} from https://huggingface.co/{layer.backbone} on another machine, put "
            "them in a folder, and add model.layers.0.backbone=FOLDER.\n"
            "  - Learn from scratch, which needs many more photos: nnlab init DATA --backbone none"
        ) from error
    return folder


def fetch_backbone(file: ConfigFile) -> tuple[ConfigFile, Backbone | None]:
    """Also returns the config with the backbone pinned, so that it repeats the run."""
    if (layer := pretrained_layer(file)) is None:
        return file, None
    if folder := _local_folder(file, layer):
        backbone = Backbone(name := str(folder), folder)
    else:
        _check_hub_name(name := layer.backbone)
        folder = _downloaded_copy(layer) or _download(layer)
        backbone = Backbone(name, folder, folder.name)
    if (found := backbone.architecture) != (layer.architecture or found):
        raise SettingError(_KEY, f"{name} is a {found}, not a {layer.architecture}. Remove architecture.")
    return _with_layer(file, layer, backbone=name, revision=backbone.revision, architecture=found), backbone
