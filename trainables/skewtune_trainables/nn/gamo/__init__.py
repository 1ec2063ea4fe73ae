"""GAMO (Mullick, Datta and Das, ICCV 2019): a generator, a classifier and a discriminator.

Games are played in packs: the first axis of every weight and batch is the member.
"""
