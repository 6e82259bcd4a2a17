"""Run a function of the tests in a new interpreter."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds: enough to compile every kernel on a busy machine


def start(function, *arguments, **environment):
    """The finished process. Arguments arrive as text, and the result is printed as JSON."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as function; "
        "print(json.dumps(function(*sys.argv[1:])))"
    )
    return subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )


def call(function, *arguments, **environment):
    """What the function returns."""
    process = start(function, *arguments, **environment)
    assert process.returncode == 0, process.stderr[-3000:]
    return json.loads(process.stdout)
