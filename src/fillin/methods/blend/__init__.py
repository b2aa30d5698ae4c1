"""The parts of `auto` for tables."""
