"""The learner: a schema, a task and a model for each key."""
