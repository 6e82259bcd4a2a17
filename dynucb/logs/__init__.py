"""From a user's own log to a policy that takes its raw columns. The modules here are private."""

from dynucb.logs._cells import option, text_of
from dynucb.logs._design import Design, one_hot, plan
from dynucb.logs._encoded import EncodedPolicy, encoding_of, restore_encoded
from dynucb.logs._encoding import Encoding, Number, Values
from dynucb.logs._fingerprint import hash_rows
from dynucb.logs._fit import fit, fit_log, learn_rows
from dynucb.logs._items import Items, read_items
from dynucb.logs._log import Log
from dynucb.logs._recipes import RECIPES, design_for, recipe_of, start, template_of
from dynucb.logs._roles import Roles, column_names
from dynucb.logs._rows import Rows
from dynucb.logs._sources import Dialect
from dynucb.logs._table import CHUNK_ROWS, Table, folded, matches
