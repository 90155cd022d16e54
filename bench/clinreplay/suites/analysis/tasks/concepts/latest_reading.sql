-- The most recent ECG up to the index time.
CREATE OR REPLACE MACRO latest_reading(unit, since) AS (
  SELECT arg_max(struct_pack(rr := x.rr, qrs := x.qrs), (x.ecg_time, x.study_id)) FROM ecg_reading x
  WHERE x.subject_id = unit['subject_id'] {{ AND in_window(x.ecg_time, since, unit['index_time']) @no_window: }})
