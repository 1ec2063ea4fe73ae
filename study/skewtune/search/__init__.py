"""One search: how its trials fall into waves and rounds, and which configs they try."""
