"""Gaussian processes on sequences, their bridges and their samplers: pure maths."""
