"""Reading tables and images, the fitted schema, and scaling."""
