"""Many simulated sources, analysed on Dask and stored as each one finishes."""

from dephase.campaign.driver import campaign
from dephase.campaign.results import Campaign, load_campaign

__all__ = ["Campaign", "campaign", "load_campaign"]
