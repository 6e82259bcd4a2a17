"""How users share their data: clusters, graphs, pooling and mixtures."""
