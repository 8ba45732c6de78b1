"""The door for Python: river estimators around a learner."""
