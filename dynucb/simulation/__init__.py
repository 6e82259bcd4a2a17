"""Policies played on tables of rounds: `simulate` and `compare`."""

from dynucb.simulation._compare import DataSet, Run, compare, run_all, run_one
from dynucb.simulation._comparison import Comparison, Outcome, brief, identities, standard_error
from dynucb.simulation._grid import Spec
from dynucb.simulation._rounds import Rounds
from dynucb.simulation._simulate import Result, simulate
