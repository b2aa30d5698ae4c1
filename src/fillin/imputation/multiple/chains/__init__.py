"""Chained equations for a study: which model each column gets, and how long the chains run."""
