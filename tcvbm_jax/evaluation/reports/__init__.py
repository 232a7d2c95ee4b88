"""Scores and samples as tables, pages and pictures."""
