"""Trials, scores, pooling and profiles."""
