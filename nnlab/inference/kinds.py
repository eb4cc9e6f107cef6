"""Some tasks need a predictor of their own."""

from nnlab.inference.forecaster import Forecaster
from nnlab.inference.predictor import Predictor
from nnlab.inference.reconstructor import Reconstructor
from nnlab.preprocessing.preprocessor import Preprocessor


def predictor_type(preprocessor: Preprocessor) -> type[Predictor]:
    return {"forecast": Forecaster, "reconstruction": Reconstructor}.get(preprocessor.target.task, Predictor)
