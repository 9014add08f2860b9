"""kofd as river estimators, which look at only `budget` of the values in each row."""

from kofd.river.estimators import Classifier, FieldFiller, Regressor

__all__ = ["Classifier", "FieldFiller", "Regressor"]
