"""The compiled chain and lattice: arrays in, arrays out."""
