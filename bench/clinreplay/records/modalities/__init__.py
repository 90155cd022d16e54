"""Notes, ECGs, chest X-rays and echocardiograms, linked to the structured records and laid out as in MIMIC."""

from clinreplay.records.modalities.schema import CHEXPERT, LAYOUT, TABLES, FileKind
from clinreplay.records.modalities.source import Modalities, find_modalities, open_modalities

__all__ = ["CHEXPERT", "LAYOUT", "TABLES", "FileKind", "Modalities", "find_modalities", "open_modalities"]
