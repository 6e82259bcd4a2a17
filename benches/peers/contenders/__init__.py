"""A file for each library. Its docstring says how the library is set up, and why."""
