"""Deviations from GR, which act on the phase or amplitude of a waveform's harmonics."""
