"""What the command line does. The larger commands are also functions of the library."""
