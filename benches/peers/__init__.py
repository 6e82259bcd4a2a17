"""dynucb beside other bandit libraries. `make peers` installs them, and runs this package."""
