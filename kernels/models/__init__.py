"""Who shares data. Each model supplies a state, and the routines `score`, `sample` and `learn`."""
