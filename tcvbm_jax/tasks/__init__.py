"""The tasks of Section 4.3: what is given, what is generated, the drift b and the start X_T."""

from tcvbm_jax.tasks.image_to_video import ImageToVideo
from tcvbm_jax.tasks.interpolation import Interpolation
from tcvbm_jax.tasks.restoration import Restoration
from tcvbm_jax.tasks.super_resolution import SuperResolution
from tcvbm_jax.tasks.task import Task

# Each is built from `data.frames`, and from those of the config's `task` keys that are its fields.
TASKS: dict[str, type[Task]] = {
    "interp": Interpolation,
    "i2v": ImageToVideo,
    "vsr": SuperResolution,
    "restore": Restoration,
}
