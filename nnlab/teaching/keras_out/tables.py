"""These lines split a table with pandas, and turn its columns into features or its text into tokens."""

from typing import Any

from nnlab.config.sections import Config, data_of
from nnlab.data.dataset import Dataset
from nnlab.errors import SettingError
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.teaching.keras_out.code import Code, Examples, call, comment, literal, statement
from nnlab.teaching.keras_out.table_files import reading_lines
from nnlab.teaching.keras_out.training import Goal


def _label_lines(targets: list[str], goal: Goal) -> list[str]:
    if goal.task == "reconstruction":
        return []
    if len(targets) > 1 or goal.task == "regression":
        ending = ".argmax(axis=1)" if goal.task == "classification" else ""
        return [f'y = table[{literal(targets)}].to_numpy("float32"){ending}']
    if goal.task == "multilabel":
        problem = "a script needs a column of 0 and 1 for each label. Split this column up, and list them all."
        raise SettingError(("data", "target"), problem)
    column = f"table[{literal(targets[0])}]"
    if all(name.isdecimal() for name in goal.names):
        classes, values = [int(name) for name in goal.names], column
    else:
        classes, values = [name.lower() for name in goal.names], f"{column}.astype(str).str.strip().str.lower()"  # type: ignore[misc]
    return [
        f"classes = {literal(classes)}",
        f"table = table[{values}.isin(classes)]",
        f"y = {values}.map(classes.index).to_numpy()",
    ]


def _as_time(name: str, table: TableEncoder) -> Code:
    column = Code(f"table[{literal(name)}]")
    if table.column_kinds.get(name) == "number":
        return column
    order = {"dayfirst": True} if table.date_order == "day_first" else {}
    return call("pd.to_datetime", column, format="mixed", errors="coerce", utc=True, **order)


def _order_lines(dataset: Dataset, table: TableEncoder, seed: int) -> list[str]:
    rule = dataset.rule
    if rule and rule.time and not rule.group:
        times = {name: _as_time(name, table) for name in rule.time}
        return [
            *comment("The latest rows come last, and are held out."),
            f"times = {call('pd.DataFrame', times)}",
            "table = table.loc[times.sort_values(list(times)).index]",
        ]
    lines = [f"table = table.sample(frac=1, random_state={seed})  # Shuffle the rows."]
    if rule and rule.group:
        lines += comment("Each subject's rows stay next to one another, so that the test is on new subjects.")
        lines.append(f"table = table.iloc[np.argsort(pd.factorize(table[{literal(rule.group)}])[0])]")
    return lines


def _split_lines(dataset: Dataset, has_test_table: bool, test_share: float) -> list[str]:
    count = 'len(table.loc["train"])' if has_test_table else f"int(len(table) * {1 - test_share:g})"
    lines = [f"split = {count}  # The rows before this one are for training."]
    if dataset.rule and dataset.rule.group and test_share and not has_test_table:
        lines.append(f"subjects = pd.factorize(table[{literal(dataset.rule.group)}])[0]")
        lines.append("split = np.argmax(subjects == subjects[split])  # Go back to this subject's first row.")
    return lines


def _feature_lines(table: TableEncoder, standardizes: bool) -> list[str]:
    """The training rows alone decide the means, so that nothing of the test leaks into training."""
    kinds: dict[str, list[str]] = {}
    for column in table.columns:
        kinds.setdefault("embedded" if column.is_embedded else column.kind, []).append(column.name)
    lines, parts = [], []
    if embedded := kinds.get("embedded"):
        lines += comment("An Embedding takes each category's number. One that training lacks becomes 0.")
        limits = {name: table.vocabulary_sizes.get(name, 2) - 1 for name in embedded}
        lines += [
            "numbered = np.column_stack([",
            "    pd.Index(table[name][:split].dropna().unique()[:most]).get_indexer(table[name]) + 1",
            f"    for name, most in {literal(limits)}.items()",
            "])",
        ]
        parts.append(Code("numbered"))
    if "number" in kinds or "date" in kinds:
        lines.append(f'numbers = table[{literal(kinds.get("number", []))}].apply(pd.to_numeric, errors="coerce")')
        for name in kinds.get("date", []):
            lines.append(f"dates = {_as_time(name, table)}")
            lines.append(f"numbers[{literal(name)}] = (dates - dates.min()).dt.days")
        if standardizes:
            lines += comment("Standardize by the training rows alone. A missing number becomes their mean.")
            lines.append("numbers = (numbers - numbers[:split].mean()) / numbers[:split].std().replace(0, 1)")
        parts.append(Code("numbers.fillna(0)"))
    if names := kinds.get("category", []) + kinds.get("boolean", []):
        lines.append(f"one_hot = pd.get_dummies(table[{literal(names)}].astype(str))")
        parts.append(Code("one_hot"))
    return [*lines, f'x = np.hstack({literal(parts)}).astype("float32")'] if parts else []


def text_lines(config: Config, shape: tuple[int, ...], examples: Examples) -> list[str]:
    """Returns the lines that turn `texts` into `words`."""
    first = config.model.layers[0]
    examples.is_text = True
    if first.vocabulary_size:
        options: dict[str, Any] = {"max_tokens": first.vocabulary_size, "output_sequence_length": shape[0]}
        examples.differences.append("It splits words by its own rules, and pads a short text at its start.")
        explanation = "Each text becomes the numbers of its words."
    else:
        options = {"max_tokens": min(first.sparse_features or shape[0], 20_000), "ngrams": 2, "output_mode": "tf_idf"}
        examples.has_own_width = True
        examples.differences.append("It also counts runs of letters, and may keep more n-grams, so the counts differ.")
        explanation = "Each text becomes a vector of length 1, with a weight for each word and each pair of words."
    words = "keras.ops.convert_to_numpy(vectorize(texts))"
    return [
        *comment(explanation),
        *statement("vectorize = layers.TextVectorization", **options),
        "vectorize.adapt(texts[:split])",
        f"words = {words if first.vocabulary_size else f'keras.utils.normalize({words})'}",
    ]


def table_examples(config: Config, dataset: Dataset, table: TableEncoder, goal: Goal, test_share: float) -> Examples:
    data, examples = data_of(config), Examples()
    targets = list(dataset.target_columns)
    needed = [*table.column_names, *targets]
    lines = reading_lines("table", data.source, data, table, needed)
    lines += _order_lines(dataset, table, config.train.seed if data.seed is None else data.seed)
    if isinstance(data.test, str):
        lines += reading_lines("test_table", data.test, data, table, needed)
        lines.append('table = pd.concat([table, test_table], keys=["train", "test"])')
    if targets:
        lines.append(f"table = table.dropna(subset={literal(targets)})")
    lines += _label_lines(targets, goal)
    lines += _split_lines(dataset, isinstance(data.test, str), test_share)
    lines += (features := _feature_lines(table, not config.model.has_hand_set_weights))
    if table.text_columns:
        lines.append(
            f'texts = table[{literal(list(table.text_columns))}].fillna("").astype(str).agg(" ".join, axis=1).tolist()'
        )
        lines += text_lines(config, dataset.preprocessor.model_shape, examples)
        lines.append("x = np.hstack([x, words])" if features else "x = words")
    if features:
        examples.has_own_width = True
        examples.differences.append(
            "It mends untidy cells, holds wild numbers back, and adds features for empty cells, for the seasons of "
            "dates and for data.bins. Its first layer may therefore have more weights."
        )
    examples.lines = lines
    return examples
