-- Counting the beats in a ten-second strip gives the rate only to the nearest six.
CREATE OR REPLACE VIEW ecg_rhythm AS
SELECT study_id, {{ 60 / mean_rr @rate_from_count: 6.0 * beats }} AS rate, sd_rr / mean_rr AS rr_cv FROM ecg_waveform
