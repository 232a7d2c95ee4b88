"""From given frames and X_t to a prediction of X_0: one predictor for each kind of network."""

from tcvbm_jax.model.predictors.blended import BlendedPredictor
from tcvbm_jax.model.predictors.direct import Predictor
from tcvbm_jax.model.predictors.drafted import DraftedPredictor
from tcvbm_jax.model.predictors.fused import FusedPredictor
from tcvbm_jax.model.predictors.layered import LayeredPredictor
from tcvbm_jax.model.predictors.warped import WarpedPredictor

# By the `kind` of the network's class.
PREDICTORS: dict[str, type[Predictor]] = {
    "blended": BlendedPredictor,
    "direct": Predictor,
    "drafted": DraftedPredictor,
    "fused": FusedPredictor,
    "layered": LayeredPredictor,
    "warped": WarpedPredictor,
}
