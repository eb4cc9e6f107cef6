"""Gets a backbone's two files from the Hugging Face hub, or from its cache."""

from pathlib import Path

from nnlab.console import byte_size, notice
from nnlab.errors import InputError, SettingError
from nnlab.model.layers.catalogue import Pretrained
from nnlab.model.plan import make_plan

CONFIG, WEIGHTS = "config.json", "model.safetensors"
KEY = ("model", "layers", 0, "backbone")
_CONNECT = "Connect to the internet, or set HF_ENDPOINT to a mirror, and run this again."
_HUB_IS_DOWN = "The hub is out of service. Run this again later, or set HF_ENDPOINT to a mirror."
_CHECK_ADDRESS = "Check HF_ENDPOINT and any proxy, and run this again."
_ADVICE = {
    401: "Your token was refused. Renew or remove HF_TOKEN, or run hf auth logout; a public model needs no token.",
    403: "Access was denied. Check that HF_TOKEN may read this model, and that no proxy blocks the hub.",
    429: "The hub is limiting your requests. Wait a few minutes, or set HF_TOKEN, which raises the limit.",
}


def _downloaded_copy(layer: Pretrained) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(layer.backbone, name, revision=layer.revision) for name in (CONFIG, WEIGHTS)]
    return Path(found[0]).parent if isinstance(found[0], str) and isinstance(found[1], str) else None


def _download_size(layer: Pretrained) -> str:
    """Returns the size of the weights file, which also holds a head for 1,000 classes."""
    plan = make_plan([layer.model_copy(update={"mid_features": False})], (32, 32, 3))
    return byte_size(plan.weight_bytes + 4 * 1000 * (plan.output_shape[-1] + 1))


def _check_hub_name(name: str) -> None:
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(name if "/" in name else "")
    except ValueError:
        problem = f"there is no folder {name}; a model on the hub is named like timm/resnet18.a1_in1k."
        raise SettingError(KEY, problem) from None


def pending_download(name: str) -> str | None:
    """Returns the backbone's name and size, unless it is already on this machine."""
    _check_hub_name(name)
    layer = Pretrained(type="Pretrained", backbone=name)
    size = _download_size(layer)
    return None if _downloaded_copy(layer) else f"{name} ({size})"


def _check_connection(layer: Pretrained) -> None:
    """Fails at once with no network, where a download would try again for half a minute."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(layer.backbone, CONFIG, revision=layer.revision), timeout=10)
    except Exception as error:
        # Any other error is left to the download's retries. The class comes from httpx or httpx2, by the hub's version.
        if type(error).__name__ == "ConnectError":
            raise


def _cause_and_advice(error: BaseException) -> tuple[str, str]:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return f"the hub answered {status}", _ADVICE.get(status, _HUB_IS_DOWN if status >= 500 else _CHECK_ADDRESS)
    cause = error.strerror if isinstance(error, OSError) else None
    return cause or "the hub cannot be reached", _CONNECT


def _download(layer: Pretrained) -> Path:
    from huggingface_hub import errors, hf_hub_download

    notice(f"Downloading {layer.backbone} ({_download_size(layer)}) from the Hugging Face hub, once.")
    try:
        _check_connection(layer)
        folder = Path(hf_hub_download(layer.backbone, CONFIG, revision=layer.revision)).parent
        hf_hub_download(layer.backbone, WEIGHTS, revision=folder.name)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError):
        at = f" at revision {layer.revision}" if layer.revision else ""
        problem = f"{layer.backbone} is not a folder here, and the hub has no {CONFIG} and {WEIGHTS} under that name"
        raise SettingError(KEY, f"{problem}{at}. Check the spelling; a private model needs HF_TOKEN.") from None
    except Exception as error:  # The client's errors for a broken connection share no base class.
        cause, advice = _cause_and_advice(error)
        raise InputError(
            f"Cannot download {layer.backbone} ({cause}), and there is no cached copy. The ways out:\n"
            f"  - {advice}\n"
            f"  - Fetch {CONFIG} and {WEIGHTS} from https://huggingface.co/{layer.backbone} on another machine, put "
            "them in a folder, and add model.layers.0.backbone=FOLDER.\n"
            "  - Learn from scratch, which needs many more photos: nnlab init DATA --backbone none"
        ) from error
    return folder


def hub_folder(layer: Pretrained) -> Path:
    """Returns the folder of the backbone's files, downloading them if need be. The folder is named after the commit."""
    _check_hub_name(layer.backbone)
    return _downloaded_copy(layer) or _download(layer)
