"""A model: its predictor, its weights, and how it is stored."""
