"""Many simulated sources or real events, analysed on Dask and stored as each one finishes."""

from dephase.campaign.driver import campaign
from dephase.campaign.events import catalogue
from dephase.campaign.results import Campaign, load_campaign
from dephase.campaign.sources import population

__all__ = ["Campaign", "campaign", "catalogue", "load_campaign", "population"]
