"""Cross-validation by user, beside baselines."""
