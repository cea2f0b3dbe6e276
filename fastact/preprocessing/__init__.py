"""Cleaning data, finding outliers and normalising, before the first layer."""

from fastact.preprocessing._normalizers import log, minmax, sigmoidal, zscore
from fastact.preprocessing._robust import clean, inlier_rows, outliers
from fastact.preprocessing._scaler import Scaler

__all__ = ["Scaler", "clean", "inlier_rows", "log", "minmax", "outliers", "sigmoidal", "zscore"]
