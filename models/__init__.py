"""The models as Pyro programs."""
