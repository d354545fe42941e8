"""Datasets of logged episodes, dictionary-encoded in memory or partitioned into batches."""

from markovrep.episodes.episodes import UNSEEN, Episode, Episodes, StepTable
from markovrep.episodes.partitioned import PartitionedEpisodes
from markovrep.episodes.summary import Summary

__all__ = ["UNSEEN", "Episode", "Episodes", "PartitionedEpisodes", "StepTable", "Summary"]
