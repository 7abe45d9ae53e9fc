"""The exceptions that stand for C++'s gantry::error."""


class Error(RuntimeError):
    """Its text is the C++ library's, and `code` is the name of its gantry::errc."""

    code = "runtime"


class InvalidArgument(Error, ValueError):
    """A value, a shape or a device is wrong. Nothing was enqueued."""

    code = "invalid_argument"


class Unsupported(Error):
    """The request is valid, but no kernel or device offers it. Nothing was enqueued."""

    code = "unsupported"


def error_for(code: str, message: bytes) -> Error:
    kind = {"invalid_argument": InvalidArgument, "wrong_device": InvalidArgument, "unsupported": Unsupported}
    error = kind.get(code, Error)(message.decode(errors="replace"))
    error.code = code
    return error
