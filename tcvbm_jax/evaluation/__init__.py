"""Metrics, the scoring protocol, pictures and tables."""
