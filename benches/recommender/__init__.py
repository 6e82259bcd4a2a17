"""The figures of docs/recommender.md."""
