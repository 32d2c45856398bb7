"""The feature classes, under the import path that `datasets` has for them."""

from arrowset.schema.features import *  # noqa: F403
from arrowset.schema.features import __all__ as __all__
