"""Small running statistics that watch a stream of rows. They know nothing of any model."""
