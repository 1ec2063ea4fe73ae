"""Many small MLPs trained as one batched network, so that they pay each call's overhead once.

In shapes, `M` is the members of a pack, `B` the rows of a batch and `C` the classes.
"""
