"""These lines read arrays, and folders of images or of texts."""

import zipfile
from pathlib import Path
from typing import Any

from nnlab.config.sections import Config, Data, data_of
from nnlab.data.readers.arrays import by_role, split_of
from nnlab.errors import SettingError
from nnlab.model.layers.base import Shape
from nnlab.teaching.keras_out.code import Code, Examples, call, comment, literal, statement
from nnlab.teaching.keras_out.tables import text_lines
from nnlab.teaching.keras_out.training import Goal


def unreadable(source: str) -> SettingError:
    return SettingError(
        ("data", "source"),
        f"a script cannot read {source} as nnlab does. It reads a table, a .npz file, a folder of .npy files, or a "
        "folder with a folder for each class. Put the data in one of these forms, or add data=null and "
        "model.input=[…] for the model alone.",
    )


def _arrays(source: str) -> dict[tuple[str, str], Code]:
    """Returns the code that loads each array, by its split and its role."""
    path = Path(source)
    if path.is_dir():
        roles = by_role([file.stem for file in path.glob("[!.]*.npy")], path)
        return {role: call("np.load", str(path / f"{name}.npy")) for role, name in roles.items()}
    if path.suffix.lower() != ".npz":
        raise unreadable(source)
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    roles = by_role(names, path) or {("train", role): name for role, name in zip("xy", names, strict=False)}
    return {role: Code(f"{call('np.load', source)}[{literal(name)}]") for role, name in roles.items()}


def array_examples(data: Data, goal: Goal, test_share: float) -> Examples:
    roles = "x" if goal.task == "reconstruction" else "xy"
    arrays = _arrays(data.source)
    if isinstance(data.test, str):
        others = _arrays(data.test)
        arrays |= {("test", role): others.get(("test", role)) or others["train", role] for role in roles}
    if any(("train", role) not in arrays for role in roles):
        raise unreadable(data.source)
    has_own_test = not test_share and all(("test", role) in arrays for role in roles)
    lines = [f"{role} = {arrays['train', role]}" for role in roles]
    lines.append("order = np.random.permutation(len(x))")
    if has_own_test:
        lines.append("split = len(x)  # The test examples go after this one.")
        lines += [f"{role} = np.concatenate([{role}[order], {arrays['test', role]}])" for role in roles]
    else:
        lines.append(f"{', '.join(roles)} = {', '.join(f'{role}[order]' for role in roles)}")
        lines.append(f"split = int(len(x) * {1 - test_share:g})  # The examples before this one are for training.")
    if goal.task == "classification":
        lines += comment("Number the classes from 0, whether they are names, numbers or one-hot rows.")
        lines.append("y = y.argmax(axis=1) if y[0].size > 1 else np.unique(y.ravel(), return_inverse=True)[1]")
    elif goal.task != "reconstruction":
        lines.append('y = y.reshape(len(y), -1).astype("float32")')
    if data.classes:
        raise SettingError(("data", "classes"), "a script takes all the classes of arrays. Add data.classes=[].")
    return Examples(lines)


def _folders(data: Data, goal: Goal) -> dict[str, Path]:
    """Returns, for each split that has one, the folder that holds the classes' folders."""

    def holds_classes(folder: Path) -> bool:
        return all((folder / name).is_dir() for name in goal.names)

    root = Path(data.source)
    inner = {split_of(folder.name): folder for folder in sorted(root.glob("*/"))}
    found = {"train": root} if holds_classes(root) else {split: one for split, one in inner.items() if split}
    for split, setting in (("validation", data.validation), ("test", data.test)):
        if setting is not None:
            found.pop(split, None)
        if isinstance(setting, str):
            found[split] = Path(setting)
    found = {split: folder for split, folder in found.items() if holds_classes(folder)}
    if "train" not in found or goal.task != "classification":
        raise unreadable(data.source)
    return found


def text_folder_examples(config: Config, goal: Goal, shape: Shape, test_share: float) -> Examples:
    data, examples = data_of(config), Examples()
    folders = _folders(data, goal)
    lines = [
        f"classes = {literal(list(goal.names))}", "", "", "def read_folder(folder):",
        '    files = [file for name in classes for file in sorted(Path(folder, name).glob("[!.]*.*"))]',
        "    return [files[index] for index in np.random.permutation(len(files))]", "", "",
        f"files = {call('read_folder', str(folders['train']))}",
    ]  # fmt: skip
    if "test" in folders:
        lines += ["split = len(files)", f"files += {call('read_folder', str(folders['test']))}"]
    else:
        lines.append(f"split = int(len(files) * {1 - test_share:g})  # The files before this one are for training.")
    lines.append(f"texts = [{call('file.read_text', data.encoding or 'utf-8', errors='replace')} for file in files]")
    lines.append("y = np.array([classes.index(file.parent.name) for file in files])")
    examples.lines = [*lines, *text_lines(config, shape, examples), "x = words"]
    return examples


def image_folder_examples(config: Config, goal: Goal, image: Shape, model_shape: Shape) -> Examples:
    data, recipe = data_of(config), config.train
    folders = _folders(data, goal)
    shares = data.shares(bool(recipe.validated_setting or recipe.early_stopping), folders)
    options: dict[str, Any] = {"image_size": image[:2], "batch_size": recipe.batch_size}
    options |= {"color_mode": "grayscale"} if image[2] == 1 else {}
    options |= {} if data.resize == "stretch" else {f"{data.resize}_to_aspect_ratio": True}
    options |= {"label_mode": "categorical"} if goal.needs_one_hot(recipe) else {}
    options["class_names"] = list(goal.names)
    lines = statement("options = dict", **options)
    read = "keras.utils.image_dataset_from_directory"
    held = {"validation_split": round(sum(shares.values()), 6), "subset": "both", "seed": recipe.seed}
    made = "train_data, held_out" if len(shares) > 1 else ", ".join(f"{split}_data" for split in ("train", *shares))
    given = [str(folders["train"]), *(Code(f"{key}={literal(value)}") for key, value in held.items() if shares)]
    lines += statement(f"{made} = {read}", *given, Code("**options"))
    if len(shares) > 1:
        part = shares["validation"] / sum(shares.values())
        lines += [
            f"count = int(len(held_out.file_paths) * {part:.3g})",
            f"validation_data = held_out.unbatch().take(count).batch({recipe.batch_size}).cache()",
            f"test_data = held_out.unbatch().skip(count).batch({recipe.batch_size}).cache()",
        ]
    for split in [split for split in folders if split != "train"]:
        lines += statement(f"{split}_data = {read}", str(folders[split]), Code("shuffle=False"), Code("**options"))
    splits = list(dict.fromkeys([*folders, *shares]))
    if model_shape != image:
        reshaped = call("keras.ops.reshape", Code("x"), (-1, *model_shape))
        lines += [f"{split}_data = {split}_data.map(lambda x, y: ({reshaped}, y))" for split in splits]
    differences = ["It reads more formats of image, turns photos upright and keeps copies of one photo together."]
    differences += ["It trains on only data.limit images."] if data.limit else []
    return Examples(lines, differences, "test" in splits, has_own_validation="validation" in splits, is_batched=True)
