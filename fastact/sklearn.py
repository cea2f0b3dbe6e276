"""The normalisers as scikit-learn transformers. Needs the `sklearn` extra."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

from fastact import preprocessing

__all__ = ["LogScaler", "MinMaxScaler", "SigmoidalScaler", "ZScoreScaler"]

_ACCEPTED = {"dtype": [np.float64, np.float32, np.float16], "ensure_all_finite": "allow-nan"}


class _Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    _normalizer: Any
    scaler_: preprocessing.Scaler

    def fit(self, X: ArrayLike, y: object = None) -> Any:
        """Measure the columns of X. `y` is ignored."""
        self.scaler_ = self._normalizer.fit(self._validated(X, reset=True), **self.get_params())
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Normalise X with the statistics from `fit`."""
        check_is_fitted(self)
        return self.scaler_(self._validated(X, reset=False))

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Undo `transform`."""
        check_is_fitted(self)
        return self.scaler_.inverse(check_array(X, **_ACCEPTED))

    def _validated(self, X: ArrayLike, *, reset: bool) -> Any:
        return validate_data(self, X, reset=reset, **_ACCEPTED)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class MinMaxScaler(_Transformer):
    """Maps each feature linearly onto `feature_range`."""

    _normalizer = preprocessing.minmax

    def __init__(self, feature_range: tuple[float, float] = (0, 1)) -> None:
        self.feature_range = feature_range


class ZScoreScaler(_Transformer):
    """Gives each feature mean 0 and standard deviation 1."""

    _normalizer = preprocessing.zscore

    def __init__(self, ddof: float = 0) -> None:
        self.ddof = ddof


class SigmoidalScaler(_Transformer):
    """tanh(zscore / 2) of each feature."""

    _normalizer = preprocessing.sigmoidal


class LogScaler(_Transformer):
    """log(x + offset). The default offset of 1 admits the zeros that counts hold."""

    _normalizer = preprocessing.log

    def __init__(self, offset: float = 1.0) -> None:
        self.offset = offset

    def _validated(self, X: ArrayLike, *, reset: bool) -> Any:
        values = super()._validated(X, reset=reset)
        if (values + self.offset <= 0).any():
            check_non_negative(np.nan_to_num(values), f"LogScaler(offset={self.offset}): x + offset must be positive")
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
