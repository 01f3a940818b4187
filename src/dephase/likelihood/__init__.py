"""Full-grid, compressed and marginalised likelihoods."""
