"""Maps from normal coordinates to sources, in which a posterior is easy to sample."""
