"""The second stage's judge: boosted trees that score a candidate from its evidence."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from dataflow.correction.candidates import Signals
from dataflow.correction.injection import Example

PRECISION: Final = 0.999
NEVER: Final = 2.0

_REAL_WEIGHT = 5  # of a decision, against an injected fault
_DIRECTIONS = {"support": 1, "against": -1, "fit": 1, "rivals": -1, "share": 1}

# The data is tiny, and OpenMP's threads would only spin against the flow's.
_one_thread = threadpool_limits.wrap(limits=1, user_api="openmp")


class Model:
    """Fitted on one part of the examples, calibrated on a second, and measured on the third."""

    @_one_thread  # type: ignore[untyped-decorator]
    def __init__(self, injected: Sequence[Example], decided: Sequence[Example]) -> None:
        examples = [*injected, *list(decided) * _REAL_WEIGHT]
        x = np.array([signals for signals, _ in examples])
        y = np.array([right for _, right in examples])
        x_fit, x_rest, y_fit, y_rest = train_test_split(x, y, train_size=0.35, random_state=0)
        x_tune, x_held, y_tune, y_held = train_test_split(
            x_rest, y_rest, train_size=0.4, random_state=0
        )
        trees = HistGradientBoostingClassifier(
            max_iter=30,
            learning_rate=0.3,
            max_depth=5,
            l2_regularization=1,
            early_stopping=False,
            monotonic_cst=[_DIRECTIONS.get(name, 0) for name in Signals._fields],
            random_state=0,
        ).fit(x_fit, y_fit)
        self._classifier = CalibratedClassifierCV(FrozenEstimator(trees), method="isotonic")
        self._classifier.fit(x_tune, y_tune)
        self.threshold = _threshold(self._classifier.predict_proba(x_held)[:, 1], y_held)
        self.examples = len(injected) + len(decided)
        self._scores: dict[Signals, float] = {}

    def confidence(self, signals: Signals) -> float:
        """The probability that a candidate with this evidence is right."""
        if signals not in self._scores:
            self._scores[signals] = self._predict(signals)
        return self._scores[signals]

    @_one_thread  # type: ignore[untyped-decorator]
    def _predict(self, signals: Signals) -> float:
        return float(self._classifier.predict_proba([signals])[0, 1])


def _threshold(scores: Any, right: Any) -> float:
    """The lowest score above which the held-out candidates reach PRECISION.

    One more mistake than was seen is counted, so that a small sample can't pass by luck. Nor can
    many sure candidates carry some doubtful ones: each must itself score PRECISION.
    """
    for score in np.unique(scores[scores >= PRECISION]):
        above = right[scores >= score]
        if above.sum() / (len(above) + 1) >= PRECISION:
            return float(score)
    return NEVER
