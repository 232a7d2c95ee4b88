"""Algorithm 1: the objective, the pmapped step, the loop, and the run folder that it keeps."""
