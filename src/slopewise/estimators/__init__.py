"""scikit-learn fronts over one shared base, and the model file."""
