"""Writes tests/timm_features.npz: timm's own feature maps of one photograph. Needs `pip install timm`.

The photograph is part of scikit-learn's flower.jpg (flickr.com/photos/vultilion/6056698931, CC BY 2.0).
"""

from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_image

# An odd height and an even width, since a stride meets the border differently in each.
pixels = load_sample_image("flower.jpg")[None, 100:325:3, 170:458:3]
arrays = {"pixels": pixels}
for name in ("resnet18", "resnet50"):
    model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    x = (pixels / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.no_grad():
        arrays[name] = model.forward_features(torch.tensor(x).float().permute(0, 3, 1, 2)).permute(0, 2, 3, 1).numpy()
    arrays[f"{name}_revision"] = Path(hf_hub_download(f"timm/{name}.a1_in1k", "config.json")).parent.name
np.savez_compressed(Path(__file__).parents[1] / "tests/timm_features.npz", **arrays)
