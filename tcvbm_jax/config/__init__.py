"""The keys, and how a config gets its values."""
