"""Measure the library against its targets: python -m benches.targets"""
