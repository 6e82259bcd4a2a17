"""Off-policy evaluation. Its public names are exported by `dynucb`, and the modules are private."""
