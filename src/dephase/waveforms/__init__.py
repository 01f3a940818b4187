"""Amplitude, phase and time of the dominant harmonic, with deviations from GR."""
