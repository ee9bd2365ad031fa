"""Arrays only: sums over row blocks, the likelihood, priors, IRLS and separation."""
