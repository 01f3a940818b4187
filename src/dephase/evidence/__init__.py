"""The evidence of a hypothesis: search, integration and the check of completeness."""
