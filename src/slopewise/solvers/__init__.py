"""The solvers of the families that are not networks. Their irregular loops are Numba's, imported on first use."""
