"""A-optimal design: the k of n candidate rows that leave the least variance, with a lower bound.

After Wang, Yu and Singh, "On computationally tractable selection of experiments in
measurement-constrained regression models" (JMLR, 2017).
"""

from kofd.design.assessment import build_order, score, variances
from kofd.design.glm import glm_rows
from kofd.design.selection import Design, Method, Relaxation, relax, select
from kofd.design.statement import ModelOptions, Options

__all__ = [
    "Design",
    "Method",
    "ModelOptions",
    "Options",
    "Relaxation",
    "build_order",
    "glm_rows",
    "relax",
    "score",
    "select",
    "variances",
]
