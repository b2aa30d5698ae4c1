"""Predictions and ranked lists for users and items addressed by position."""
