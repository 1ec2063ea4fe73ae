"""Runs rounds as Ray Tune trials, in a process of its own.

Ray reads its settings from the environment when it is imported, takes over signals, and talks a
lot. Apart, it can do none of that to the user's program, and it is always cleaned up.
"""
