"""Motion between frames: flow, warping, alignment and tracks. Nothing here has weights."""
