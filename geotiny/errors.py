"""The exception for errors that the user can correct."""


class GeotinyError(ValueError):
    """Invalid input or configuration. The message names the cause and the remedy."""
