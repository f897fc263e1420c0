"""Training: splits, the one loop of validation and stopping, and the solvers and recipes for networks."""
