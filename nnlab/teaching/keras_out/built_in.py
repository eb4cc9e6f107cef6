"""These lines load a published set through Keras, or make a toy set as nnlab does."""

from nnlab.config.sections import Data
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.teaching.keras_out.code import Examples, literal

_RECIPES = {
    "blobs": """\
y = np.arange(count) % 3
centres = np.array([[0.0, 2.0], [-2.0, -1.5], [2.0, -1.5]])
return centres[y] + random.normal(0, 0.8, (count, 2)), y""",
    "line": """\
x = random.uniform(-2, 2, (count, 1))
return x, 3 * x - 1 + random.normal(0, 0.3, (count, 1))""",
    "curves": """\
x = random.normal(size=(count, 8))
wave = x[:, 0] - 0.5 * x[:, 1] + np.sin(2 * x[:, 5])
bowl = 0.5 * x[:, 2] + 0.5 * x[:, 6] ** 2 + 0.5 * x[:, 3] * x[:, 7]
return x, np.column_stack([wave, bowl]) + random.normal(0, 0.1, (count, 2))""",
    "regions": """\
x = random.uniform(-2, 2, (count, 2))
return x, np.column_stack([x[:, 0] > 0, x[:, 1] > 0, np.hypot(*x.T) < 1.3]).astype(float)""",
    "tokens": """\
x = random.randint(3, 10, (count, 12))
places = random.rand(count, 12).argsort(axis=1)[:, :2]
np.put_along_axis(x, places, np.array([[1, 2]]), axis=1)
return x, (places[:, 0] > places[:, 1]).astype(int)""",
}


def toy_lines(name: str) -> list[str]:
    facts = BUILT_IN[name]
    if name in _RECIPES:
        return [
            "random = np.random.RandomState(0)", "", "", "def make_examples(count):",
            *(f"    {line}" for line in _RECIPES[name].splitlines()), "", "",
            f"x_train, y_train = make_examples({facts.train})", f"x_test, y_test = make_examples({facts.test})",
        ]  # fmt: skip
    from nnlab.data.builtin.toys import make_toy

    x, y = make_toy(name)["train"]
    table = f"np.array({literal(x.tolist())}), np.array({literal(y.tolist())})"
    return [
        f"x_train, y_train = {'np.eye(10), np.arange(10)' if name == 'onehot' else table}",
        "x_test, y_test = x_train, y_train  # These are all the examples that there are.",
    ]


def built_in_examples(data: Data) -> Examples:
    facts, examples = BUILT_IN[data.source], Examples()
    if facts.is_toy:
        examples.lines += toy_lines(data.source)
    else:
        name = data.source.removesuffix("_sample")
        examples.lines.append(f"(x_train, y_train), (x_test, y_test) = keras.datasets.{name}.load_data()")
        if name != data.source:
            for split, count in (("train", facts.train), ("test", facts.test)):
                examples.lines.append(f"x_{split}, y_{split} = x_{split}[:{count}], y_{split}[:{count}]")
            examples.differences.append("It has a sample of its own, of the same size as this one.")
    if data.classes:
        wanted = [name.casefold() for name in data.classes]
        kept = [index for index, name in enumerate(facts.names) if name.casefold() in wanted]
        examples.lines.append(f"kept = {kept}  # Only these classes stay, and they are numbered again from 0.")
        for split in ("train", "test"):
            examples.lines.append(f"rows = np.isin(y_{split}, kept)")
            examples.lines.append(f"x_{split}, y_{split} = x_{split}[rows], np.searchsorted(kept, y_{split}[rows])")
    if data.test is not None:
        examples.differences.append("It tests on what data.test names, while this script keeps the set's own test.")
    return examples
