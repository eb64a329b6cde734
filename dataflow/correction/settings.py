"""The corrector's settings: the worker's, with its own port, and one more."""

from importlib.util import find_spec
from typing import Final, Literal

from dataflow.settings import Settings

NEEDS_EXTRA: Final = "The model stage needs its extra. In a checkout: pip install '.[correction]'"


class CorrectionSettings(Settings):
    metrics_address: str = "127.0.0.1:9465"
    correction_model: Literal["act", "suggest", "off"] = "act"


def has_model() -> bool:
    return find_spec("rapidfuzz") is not None
