"""Failures that a user can act on. Each message is one line that names the cause."""


class SSMError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(SSMError, ValueError):
    """The data, a setting or a path cannot be used as it is."""


class ClusterError(SSMError, RuntimeError):
    """The executors could not run the fit."""
