"""The population likelihood: its plain statement, and the estimators that compute it quickly."""
