"""What Python calls. Each driver is compiled once, and serves every model through `PolicyState`."""
