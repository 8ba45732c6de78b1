"""Forecasts: a clock puts events on steps, a history remembers them, and its lags are learned."""
