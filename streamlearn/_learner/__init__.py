"""The learner: all that turns a raw event into a prediction, and all that is saved as a model."""
