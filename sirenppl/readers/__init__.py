"""Files in, data containers out."""
