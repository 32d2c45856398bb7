"""Calls that cross the network: tried again when the connection drops, and reported without their secrets."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TypeVar

from arrowset.errors import ArrowsetError, DataFilesNotFoundError, MissingExtraError, RemoteError
from arrowset.io.locations import public

T = TypeVar("T")

_PAUSES = (0.0, 0.25, 1.0, 3.0)
# By name, because each client has its own hierarchy and most of them are optional.
_TRANSIENT = {
    *("ConnectionError", "TimeoutError", "EOFError"),
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("HTTPClientError", "IncompleteReadError"),  # botocore
    "TransportError",  # httpx
}
_CHATTY_LOGGERS = (
    "fsspec",
    "fsspec.http",
    "s3fs",
    "httpx",
    "httpx2",
    "httpcore.http11",
    "httpcore2.http11",
    "huggingface_hub.file_download",
    "huggingface_hub.utils._http",
)
_SHORTEST_SECRET = 6


def attempt(call: Callable[[], T], url: str, secrets: object = None, again: bool = True) -> T:
    """The result of `call`, which talks to `url`, after a few tries if need be. No string in `secrets` is shown."""
    quiet_logs()
    for pause in (*_PAUSES, None) if again else (None,):
        try:
            return call()
        except ArrowsetError:
            raise
        except Exception as error:
            if pause is None or not is_transient(error):
                failure = _explain(error, url, secrets)
                break
        time.sleep(pause)
    raise failure  # Outside the handler, so that the client's own message is not chained to it.


def is_transient(error: BaseException) -> bool:
    """Whether the same call might succeed a moment later."""
    if status := _status(error):
        return status >= 500 or status in (408, 429)
    return any(kind.__name__ in _TRANSIENT for cause in _causes(error) for kind in type(cause).__mro__)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    for cause in _causes(error):
        status = getattr(cause, "status", None) or getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(status, int):
            return status
    return None


def _explain(error: Exception, url: str, secrets: object) -> Exception:
    status = _status(error)
    # fsspec reports every failed HTTP request as a missing file, with the real reason as its cause.
    reason = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
    detail = f"HTTP {status}" if status else f"{type(reason).__name__}: {_without(secrets, str(reason))}"
    if isinstance(error, ImportError):
        return MissingExtraError(f"{public(url)} needs a package that is not installed. {error}")
    if status == 404 or (isinstance(error, FileNotFoundError) and not status and not is_transient(error)):
        return DataFilesNotFoundError(f"{public(url)} does not exist ({detail}).")
    if status in (401, 403) or isinstance(error, PermissionError):
        return RemoteError(f"Access to {public(url)} was refused ({detail}). Check token= or storage_options=.")
    return RemoteError(f"The request for {public(url)} failed ({detail}). Check the address and the connection.")


def _without(secrets: object, text: str) -> str:
    if isinstance(secrets, Mapping):
        for secret in secrets.values():
            text = _without(secret, text)
    elif isinstance(secrets, str) and len(secrets) >= _SHORTEST_SECRET:
        text = text.replace(secrets, "***")
    return public(text)


@cache
def quiet_logs() -> None:
    """Keep signed URLs out of the logs of the client libraries, which record each request in full."""
    for name in _CHATTY_LOGGERS:
        logging.getLogger(name).addFilter(_scrub)


def _scrub(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if record.exc_info:
        message += "\n" + "".join(traceback.format_exception(*record.exc_info))
    if public(message) != message:
        record.msg, record.args, record.exc_info = public(message), None, None
    return True
