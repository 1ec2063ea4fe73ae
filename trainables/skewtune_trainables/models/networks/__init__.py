"""The families of networks, a file or folder each, which declares a `Network`."""
