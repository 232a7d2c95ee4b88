"""Video and image files in and out, and the windows and tiles in which long videos are handled."""
