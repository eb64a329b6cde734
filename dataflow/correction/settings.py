"""The corrector's settings: the worker's, with its own port, and two more."""

from typing import Literal

from pydantic import NonNegativeFloat

from dataflow.settings import Settings


class CorrectionSettings(Settings):
    metrics_address: str = "127.0.0.1:9465"
    correction_model: Literal["act", "suggest", "off"] = "act"
    # Each amendment restarts the worker, so supersessions are gathered for this long.
    supersede_seconds: NonNegativeFloat = 300
