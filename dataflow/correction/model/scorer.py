"""The second stage's judge: boosted trees that score a candidate from its evidence."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from dataflow.correction.model.candidates import Signals
from dataflow.correction.model.injection import Example

PRECISION: Final = 0.999
NEVER: Final = 2.0  # a threshold that no confidence reaches

_CLEAR = 100  # added to the generator's number, to make a class of its own
_MOST_FOR_A_HINT = 0.99  # evidence that isn't clear has too few examples to show more
_UNTRIED = 0.5  # for a class with none, as on an empty ledger
# Whether more of a signal may only raise a score, or only lower it.
_DIRECTIONS = {"support": 1, "against": -1, "fit": 1, "rivals": -1, "share": 1}

# The data is tiny, and OpenMP's threads would only spin against the flow's.
_one_thread = threadpool_limits.wrap(limits=1, user_api="openmp")


class Model:
    """Fitted on one part of the examples, calibrated on a second, and measured on the third."""

    @_one_thread  # type: ignore[untyped-decorator]
    def __init__(self, injected: Sequence[Example], decided: Sequence[Example]) -> None:
        examples = [*injected, *decided]
        x = np.array([_features(signals) for signals, _ in examples])
        y = np.array([right for _, right in examples])
        x_fit, x_rest, y_fit, y_rest = train_test_split(x, y, train_size=0.35, random_state=0)
        x_tune, x_held, y_tune, y_held = train_test_split(
            x_rest, y_rest, train_size=0.4, random_state=0
        )
        self._trees = HistGradientBoostingClassifier(
            max_iter=40,
            learning_rate=0.3,
            max_depth=5,
            l2_regularization=1,
            early_stopping=False,
            monotonic_cst=[*(_DIRECTIONS.get(name, 0) for name in Signals._fields), 0],
            random_state=0,
        ).fit(x_fit, y_fit)

        # A curve for each class of evidence, or one's luck would pass for another's precision.
        self._curves = {}
        scores = self._trees.predict_proba(x_tune)[:, 1]
        for class_ in np.unique(x_tune[:, -1]):
            own, top = x_tune[:, -1] == class_, 1 if class_ >= _CLEAR else _MOST_FOR_A_HINT
            curve = IsotonicRegression(y_max=top, out_of_bounds="clip")
            self._curves[class_] = curve.fit(scores[own], y_tune[own])

        self.threshold = _threshold(self._predict(x_held), y_held)
        self.examples = len(examples)
        self._scores: dict[Signals, float] = {}

    def confidence(self, signals: Signals) -> float:
        """The probability that a candidate with this evidence is right."""
        if signals not in self._scores:
            self._scores[signals] = float(self._predict(np.array([_features(signals)]))[0])
        return self._scores[signals]

    @_one_thread  # type: ignore[untyped-decorator]
    def _predict(self, x: Any) -> Any:
        scores = self._trees.predict_proba(x)[:, 1]
        confidences = np.full(len(x), _UNTRIED)
        for class_, curve in self._curves.items():
            if (own := x[:, -1] == class_).any():
                confidences[own] = curve.predict(scores[own])
        return confidences


def _features(signals: Signals) -> tuple[int, ...]:
    """The signals, and last their class: the generator, and whether they are clear."""
    return *signals, signals.generator + _CLEAR * signals.are_clear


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
