"""A study's winners as folders that predict without the study, its data or Ray."""
