"""From a model to a posterior that can be trusted."""
