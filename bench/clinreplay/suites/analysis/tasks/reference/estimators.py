"""Estimators that SQL cannot express. Each takes columns: the outcome, then the exposure, then covariates."""

import numpy as np
from numpy.typing import NDArray


def complete_design(data: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    data = data[~np.isnan(data).any(axis=1)]
    design = np.column_stack([np.ones(len(data)), data[:, 1:]])
    if len(data) < 2 * design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
        raise ArithmeticError("too few complete rows, or a constant variable")
    return data[:, 0], design


def logistic(design: NDArray[np.float64], outcome: NDArray[np.float64], penalty: float = 0) -> NDArray[np.float64]:
    ridge = np.diag([0.0] + [penalty] * (design.shape[1] - 1))
    weights = np.zeros(design.shape[1])
    for _ in range(20):
        risk = 1 / (1 + np.exp(-np.clip(design @ weights, -30, 30)))
        curvature = (design.T * (risk * (1 - risk))) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (outcome - risk) - ridge @ weights)
        weights += step
        if np.abs(step).max() < 1e-9:
            return weights
    raise ArithmeticError("the logistic model does not converge")


def least_squares(data: NDArray[np.float64]) -> dict[str, float]:
    outcome, design = complete_design(data)
    inverse = np.linalg.inv(design.T @ design)
    weights = inverse @ design.T @ outcome
    variance = ((outcome - design @ weights) ** 2).sum() / (len(outcome) - design.shape[1])
    margin = 1.96 * np.sqrt(variance * inverse[1, 1])
    return {"effect": weights[1], "ci_low": weights[1] - margin, "ci_high": weights[1] + margin}


def weighting(data: NDArray[np.float64]) -> dict[str, float]:
    outcome, design = complete_design(data)
    exposed, covariates = design[:, 1], np.delete(design, 1, axis=1)
    propensity = 1 / (1 + np.exp(-covariates @ logistic(covariates, exposed)))
    treated = np.average(outcome, weights=exposed / propensity)
    return {"effect": float(treated - np.average(outcome, weights=(1 - exposed) / (1 - propensity)))}


def standardising(data: NDArray[np.float64]) -> dict[str, float]:
    outcome, design = complete_design(data)
    weights = logistic(design, outcome)
    unexposed = design @ weights - design[:, 1] * weights[1]
    return {"effect": float(np.mean(1 / (1 + np.exp(-unexposed - weights[1])) - 1 / (1 + np.exp(-unexposed))))}


def risk_model(data: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's risk. The columns are the label, which is missing outside training, and then the features."""
    train, features = ~np.isnan(data[:, 0]), data[:, 1:]
    if np.isnan(features[train]).all(axis=0).any():
        raise ArithmeticError("a feature is empty in every training row")
    features = np.where(np.isnan(features), np.nanmedian(features[train], axis=0), features)
    spread = features[train].std(axis=0)
    scaled = (features - features[train].mean(axis=0)) / np.where(spread > 1e-12, spread, 1)
    design = np.column_stack([np.ones(len(data)), scaled])
    return np.asarray(1 / (1 + np.exp(-design @ logistic(design[train], data[train, 0], penalty=1))))
