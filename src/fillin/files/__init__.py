"""Reading and writing files: tables, ratings and saved models."""
