"""The figures of docs/explanation/recommender.md."""
