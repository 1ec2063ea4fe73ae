"""The families of models, a file or folder each."""
