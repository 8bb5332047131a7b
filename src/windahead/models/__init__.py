"""The models: what they have in common, the registry, and a file or a folder for each."""
