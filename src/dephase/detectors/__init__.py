"""Detector responses, noise and data."""
