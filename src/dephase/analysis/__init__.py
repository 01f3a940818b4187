"""The questions that users ask: runs, forecasts, detection, theories, dispersion and catalogues."""
