"""What every layer needs: errors, files, pixels, devices and settings of the process."""
