"""Frozen results, and their summaries in words and tables."""
