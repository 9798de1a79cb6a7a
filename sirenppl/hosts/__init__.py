"""The density of host galaxies: the catalogued ones, and the missing ones."""
