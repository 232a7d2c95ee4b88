"""A network for things that move whole over a plain background."""
