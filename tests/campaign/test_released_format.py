"""A campaign that version 0.1.0 stored."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from dephase.campaign import load_campaign


def test_a_stored_campaign_of_format_version_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "stored")
    stored, found = (
        pd.read_csv(folder / "injections.csv", index_col=0).select_dtypes("number").dropna(axis=1),
        load_campaign(folder),
    )
    assert len(stored) == len(found.ln_odds) == 3
    assert pd.DataFrame(found.table)[stored.columns].to_numpy(float) == pytest.approx(stored.to_numpy())
