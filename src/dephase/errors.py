"""The two ways in which dephase declines to give an answer."""


class InputError(ValueError):
    """A study, file or argument is wrong. The message names the cause; the command exits with 2."""


class ComputationError(RuntimeError):
    """A result failed its own checks and could not be refined. The command exits with 1."""
