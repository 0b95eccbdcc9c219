"""A stand-in for RKE2; see README.md in the folder above."""
