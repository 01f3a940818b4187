"""Statistics of samples and evidences. They know no waveforms."""
