"""The compiled core: features, transformers, models, solvers and forecasts."""
