"""One round in, one record out."""
