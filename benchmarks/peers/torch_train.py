"""The same recipe as an eager PyTorch loop, with the data already in tensors."""

import time

import common
import torch
from torch import nn

job = common.read_job()
x_train, y_train, x_test, y_test = (torch.from_numpy(array) for array in common.load_data(job))
ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


class Embedding(nn.Embedding):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.long())


class LastState(nn.LSTM):
    """It runs over the padding too, which is PyTorch's quickest way on a CPU."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x)[0][:, -1]


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x, x, x, need_weights=False)[0]


class MeanOfSteps(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean(1)


def module_for(layer: dict, x: torch.Tensor) -> nn.Module:
    bias = layer.get("use_bias", True)
    match layer["type"]:
        case "Dense":
            return nn.Linear(x.shape[-1], layer["units"], bias)
        case "Conv2D":
            return nn.Conv2d(x.shape[1], layer["filters"], layer["kernel_size"], 1, layer.get("padding", 0), bias=bias)
        case "BatchNormalization":
            return nn.BatchNorm2d(x.shape[1], 1e-3, 1 - layer.get("momentum", 0.99))
        case "Embedding":
            return Embedding(layer["input_dim"], layer["output_dim"])
        case "LSTM":
            return LastState(x.shape[-1], layer["units"], batch_first=True)
        case "MultiHeadAttention":
            return SelfAttention(x.shape[-1], layer["num_heads"], batch_first=True)
        case "LayerNormalization":
            return nn.LayerNorm(x.shape[-1], 1e-3)
        case "GlobalAveragePooling1D":
            return MeanOfSteps()
        case "Dropout":
            return nn.Dropout(layer["rate"])
        case "Residual":
            return Residual(*build(layer["layers"], x))
        case "GlobalMaxPooling2D":
            return nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())
    plain = {"MaxPooling2D": nn.MaxPool2d(2), "AveragePooling2D": nn.AvgPool2d(2), "Flatten": nn.Flatten()}
    return (plain | {"ReLU": nn.ReLU()})[layer["type"]]


def build(layers: list[dict], x: torch.Tensor) -> list[nn.Module]:
    """A final softmax is left to the loss."""
    modules = []
    for layer in layers:
        modules.append(module_for(layer, x))
        x = modules[-1](x)
        modules += [ACTIVATIONS[name]()] if (name := layer.get("activation")) in ACTIVATIONS else []
    return modules


def augmented(x: torch.Tensor, flip: bool, shift: int) -> torch.Tensor:
    if flip:
        x = torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(3), x)
    if shift:
        windows = nn.functional.pad(x, [shift] * 4, "replicate").unfold(2, x.shape[2], 1).unfold(3, x.shape[3], 1)
        down, across = torch.randint(2 * shift + 1, (2, len(x)))
        x = windows[torch.arange(len(x)), :, down, across]
    return x


recipe = job["train"]
torch.manual_seed(recipe["seed"])
if x_train.ndim == 4:
    x_train, x_test = x_train.permute(0, 3, 1, 2), x_test.permute(0, 3, 1, 2)
model, rule = nn.Sequential(*build(job["layers"], x_train[:2])), recipe["optimizer"]
if rule["type"] == "SGD":
    optimizer = torch.optim.SGD(model.parameters(), rule["learning_rate"], rule["momentum"], nesterov=rule["nesterov"])
else:
    optimizer = torch.optim.Adam(model.parameters(), rule["learning_rate"], eps=rule["epsilon"])

times = []
for _ in range(recipe["epochs"]):
    started = time.perf_counter()
    for batch in torch.randperm(len(x_train)).split(recipe["batch_size"]):
        logits = model(augmented(x_train[batch], recipe["augment"]["flip"], recipe["augment"]["shift"]))
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, y_train[batch]).backward()
        optimizer.step()
    times.append(time.perf_counter() - started)
with torch.no_grad():
    guesses = torch.cat([model.eval()(x).argmax(1) for x in x_test.split(256)])
torch.save(model.state_dict(), "peer.pt")
common.report((guesses == y_test).float().mean(), times)
