"""Errors whose message is written for the user: it names the cause and the fix."""


class AidaemonError(Exception):
    code = "error"


class ConfigError(AidaemonError):
    code = "bad_config"


class InvalidInput(AidaemonError):
    code = "invalid_request"


class TooLarge(InvalidInput):
    code = "too_large"


class NotFound(AidaemonError):
    code = "not_found"


class Forbidden(AidaemonError):
    code = "forbidden"


class Conflict(AidaemonError):
    code = "conflict"


class AlreadyRunning(Conflict):
    """Another process holds the state folder."""


class Busy(AidaemonError):
    code = "busy"


class InstallFailed(AidaemonError):
    """Its message quotes what a package's own code printed, which is a stranger's text."""

    source = "install"


class StorageError(AidaemonError):
    code = "storage_error"


class ModelError(AidaemonError):
    code = "model_error"


class RequestRejected(ModelError):
    """The provider refused what was sent, so sending the same again cannot help."""


class ContextOverflow(RequestRejected):
    """The request is longer than the model accepts."""
