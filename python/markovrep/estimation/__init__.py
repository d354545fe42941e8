"""Off-policy evaluation: cross-fitting, estimators and confidence intervals."""
