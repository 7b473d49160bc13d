"""Variational Bayes over one hidden tag sequence."""
