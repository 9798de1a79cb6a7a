"""The hierarchical likelihood, for each kind of siren."""
