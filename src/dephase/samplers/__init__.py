"""Integrators of a log-density. They know no waveforms."""
