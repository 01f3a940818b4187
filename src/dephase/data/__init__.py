"""What the detectors recorded or would record: observations, their conditioning and checks, and injections."""
