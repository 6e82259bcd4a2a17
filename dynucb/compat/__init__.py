"""Code that was written for other libraries, run on dynucb.

Import the module that you need. The public names of each are those in its `__all__`.

- `mabwiser` and `contextualbandits` stand in for those libraries, and need neither.
- `river`, `coba` and `obp` put any dynucb policy inside River, coba and Open Bandit Pipeline.
"""
