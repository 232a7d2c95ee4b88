"""A model applied to a whole video, in windows and tiles."""
