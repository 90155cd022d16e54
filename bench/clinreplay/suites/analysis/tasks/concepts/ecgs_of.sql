-- An ECG has no hadm_id, so only a window ties it to an admission.
CREATE OR REPLACE MACRO ecgs_of(unit, since, upto) AS (
  SELECT struct_pack(n := count(*), earliest_time := min(x.ecg_time), latest_time := max(x.ecg_time),
    earliest := arg_min(x.study_id, (x.ecg_time, x.study_id)), latest := arg_max(x.study_id, (x.ecg_time, x.study_id)))
  FROM ecg_record_list x
  WHERE x.subject_id = unit['subject_id'] {{ AND in_window(x.ecg_time, since, upto) @no_window: }})
