"""Files to frames, and frames to matrices."""
