"""From a user's own log to a policy that takes its raw columns. The modules here are private."""

from dynucb.logs._batches import FORMATS, Dialect, Request
from dynucb.logs._cells import Cells
from dynucb.logs._design import Design, describe_arms, plan
from dynucb.logs._encoded import EncodedPolicy, encoding_of, restore_encoded, wrap_encoded
from dynucb.logs._encoding import MAX_WIDTH, Category, Encoding, Number, Values
from dynucb.logs._files import File, find_files
from dynucb.logs._fingerprint import hash_rows
from dynucb.logs._fit import fit, fit_log, fit_raw, learn_rows
from dynucb.logs._items import Items, read_items
from dynucb.logs._log import Log, names_its_columns
from dynucb.logs._numbers import read_numbers
from dynucb.logs._parted import PartedLog
from dynucb.logs._raw import RawDesign, RawPolicy, records_of
from dynucb.logs._recipes import NAMES, design_for, recipe_of, require_users, start, template_of
from dynucb.logs._roles import Roles, column_names
from dynucb.logs._rows import CHUNK_ROWS, Rows
from dynucb.logs._sources import read_file
from dynucb.logs._summed import learn_sums
from dynucb.logs._table import name_of
from dynucb.logs._text import folded, matches, option, text_of
