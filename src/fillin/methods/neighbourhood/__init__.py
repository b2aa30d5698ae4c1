"""Collaborative filtering by similar users and similar items."""
