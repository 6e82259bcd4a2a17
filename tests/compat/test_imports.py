import subprocess
import sys

PROGRAM = """
import sys, dynucb
assert not [name for name in sys.modules if name.startswith("dynucb.compat")]
from dynucb.compat import coba, mabwiser, obp
assert not {"pandas", "sklearn"} & sys.modules.keys()
from dynucb.compat import contextualbandits
print(*sys.modules)
"""


def test_no_adapter_loads_unasked_and_only_rivers_needs_its_host():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    assert not {"mabwiser", "contextualbandits", "river", "coba", "obp", "torch"} & set(loaded)
