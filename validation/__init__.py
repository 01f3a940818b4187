"""Checks of accuracy that are too long for the test suite. ``python -m validation`` lists them."""
