-- The cart writes 29999 for what it could not measure.
CREATE OR REPLACE VIEW ecg_reading AS
SELECT subject_id, study_id, ecg_time, report_0, nullif(rr_interval, 29999) AS rr,
  nullif(qrs_end, 29999) - nullif(qrs_onset, 29999) AS qrs, nullif(t_end, 29999) - nullif(qrs_onset, 29999) AS qt
FROM ecg_machine_measurements
