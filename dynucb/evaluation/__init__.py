"""Off-policy evaluation. Its public names are exported by `dynucb`, and the modules are private."""

from dynucb.evaluation._estimators import Estimate
from dynucb.evaluation._evaluate import evaluate
from dynucb.evaluation._evaluation import Evaluation, differences_of, verdict_of
from dynucb.evaluation._gain import Gain, gain_over_uniform
