"""Fast, exact tests of general relativity with gravitational waves."""
