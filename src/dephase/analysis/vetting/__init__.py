"""Is it really a violation? The ordinary causes of an apparent deviation from GR, each put to the data."""
