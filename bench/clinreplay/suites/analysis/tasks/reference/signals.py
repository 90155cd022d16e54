"""Measuring waveforms and pixels. Each function fills the table of its name with one file's row."""

from pathlib import Path

import numpy as np


def ecg_waveform(path: Path) -> list[float | None]:
    # Read directly, since importing wfdb takes longer than all the rest of a program. MIMIC stores 16-bit samples.
    lines = [line.split() for line in Path(f"{path}.hea").read_text().splitlines() if line.strip()[:1] not in "#"]
    hertz, leads = float(lines[0][2]), [line[-1] for line in lines[1:]]
    if "II" not in leads or any(line[1] != "16" for line in lines[1:]):
        raise ValueError("not a 16-bit WFDB record with a lead II")
    lead = np.fromfile(f"{path}.dat", "<i2").reshape(-1, len(leads))[:, leads.index("II")]
    present = lead != -32768
    distance = np.where(present, np.abs(lead - np.median(lead[present] if present.any() else lead)), 0)
    starts: list[int] = []
    for sample in np.flatnonzero(distance > 0.6 * distance.max()).tolist():
        if not starts or sample - starts[-1] >= 0.25 * hertz:
            starts.append(sample)
    if len(starts) < 3:
        return [None, None, None]
    intervals = np.diff(starts) / hertz
    return [len(starts), float(intervals.mean()), float(intervals.std(ddof=1))]


def xray_pixels(path: Path) -> list[float | None]:
    import pydicom

    image = pydicom.dcmread(path).pixel_array
    spans = [np.flatnonzero(mask.any(axis=0)) for mask in (image >= 170, (image >= 20) & (image <= 99))]
    return [*(int(span[-1] - span[0]) + 1 if span.size else None for span in spans), image.shape[1]]


def echo_pixels(path: Path) -> list[float | None]:
    import pydicom

    clip = pydicom.dcmread(path).pixel_array
    areas = ((clip >= 1) & (clip <= 59)).sum(axis=(1, 2))
    return [int(areas.min()), int(areas.max()), int(areas[0])]
