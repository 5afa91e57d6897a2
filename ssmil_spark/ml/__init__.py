"""The Spark ML estimators, models and evaluator."""
