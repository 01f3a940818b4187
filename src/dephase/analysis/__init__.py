"""Evidences, forecasts and their results."""
