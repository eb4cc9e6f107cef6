"""`nnlab script` writes a config as a plain Keras program."""

from nnlab.config.expectations import plan_for
from nnlab.config.file import ConfigFile
from nnlab.config.open_lengths import stand_in_shape
from nnlab.config.sections import Config, Task
from nnlab.config.shapes import reconstructs
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.errors import SettingError
from nnlab.model.plan import Plan
from nnlab.preprocessing.tasks import AMOUNT_LOSSES, TASKS, Objective
from nnlab.teaching.keras_out import data as data_code
from nnlab.teaching.keras_out.program import program
from nnlab.teaching.keras_out.training import Goal
from nnlab.training.checks import stated_shape


def _likely_goal(config: Config, plan: Plan) -> Goal:
    """Without data, the loss and the last layer are all that tell the task."""
    loss, units, final = config.train.loss, plan.output_shape[-1], plan.nodes[-1].layer.logit_activation
    if loss in AMOUNT_LOSSES or not (loss or final):
        return Goal("regression", Objective(loss or "mse", units, "linear"))  # type: ignore[arg-type]
    is_binary = final == "sigmoid" or loss == "binary_crossentropy"
    task: Task = "multilabel" if is_binary and units > 1 else "classification"
    return Goal(task, Objective("cross_entropy", units, final or "linear"))


def _refuse_what_keras_lacks(config: Config) -> None:
    if config.data and config.data.forecast:
        problem = "a forecast's windows, calendar and scaling have no short Keras form. For the network alone, add"
        raise SettingError(("data", "forecast"), f"{problem} data=null and the model.input that `nnlab summary` shows.")
    if config.model.transfer:
        problem = "a script cannot take layers from a run. Add model.transfer=null, and make frozen layers trainable."
        raise SettingError(("model", "transfer"), problem)


def _of_own_data(file: ConfigFile) -> str:
    """The data is read as for training, to learn its columns, its classes and its task."""
    from nnlab.data.dataset import load_dataset

    file = file.with_absolute_paths(BUILT_IN)
    assert file.config.data
    split = file.changed(data=file.config.data.model_copy(update={"all_rows": False}))
    dataset = load_dataset(split.config)
    preprocessor = dataset.preprocessor
    file, plan = plan_for(file.changed(model=preprocessor.inputs.settled(file.config.model)), preprocessor.model_shape)
    head = preprocessor.head_for(plan, file.config.train, str(split.config.data and split.config.data.source))
    goal = Goal(preprocessor.target.task, head.objective, preprocessor.target.names)
    return program(file.config, plan, goal, data_code.own_data(split.config, plan, goal, dataset))


def script(file: ConfigFile) -> str:
    with file.locating():
        _refuse_what_keras_lacks(file.config)
        if file.config.model.layers[0].is_pretrained:
            from nnlab.training.backbone import with_architecture

            file = with_architecture(file)
        data = file.config.data
        if data and data.source not in BUILT_IN:
            return _of_own_data(file)
        shape = (
            stand_in_shape(file.config.model, file.open_input)
            if file.open_input and not data
            else stated_shape(file.config)
        )
        if shape is None:
            raise SettingError(("model",), "the input's shape is unknown. Add input: [28, 28, 1] or the like, or data.")
        file, plan = plan_for(file, shape)
        config = file.config
        if data is None:
            return program(config, plan, _likely_goal(config, plan), None, file.open_input)
        facts = BUILT_IN[data.source]
        task = data.task or ("reconstruction" if reconstructs(config.model, facts.shape) else facts.task)
        wanted = [name.casefold() for name in data.classes]
        names = [name for name in facts.names if not wanted or name.casefold() in wanted]
        goal = Goal(task, TASKS[task].objective(plan, config.train, names, data.source), names)
        return program(config, plan, goal, data_code.built_in(config, plan, goal))
