"""Likelihoods without masses, in which each event is summed along its line of sight."""
