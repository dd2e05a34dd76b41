"""The result of fitting any model."""

from topoi.fit.result import Fit

__all__ = ["Fit"]
