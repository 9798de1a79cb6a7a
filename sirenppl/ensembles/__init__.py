"""Many simulated universes, each fitted, on one machine or on a cluster."""
