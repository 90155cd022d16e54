-- Many results have no hadm_id, and many that have one precede the admission: patient and time are the link.
CREATE OR REPLACE MACRO lab_results(unit, item, since, upto) AS (
  SELECT struct_pack(n := count(*), low := min(x.valuenum), high := max(x.valuenum),
    earliest := arg_min(x.valuenum, (x.charttime, x.labevent_id)), earliest_time := min(x.charttime),
    latest := arg_max(x.valuenum, (x.charttime, x.labevent_id)), latest_time := max(x.charttime))
  FROM labevents x
  WHERE x.subject_id = unit['subject_id'] AND x.itemid = item AND x.valuenum IS NOT NULL
    AND in_window(x.charttime, since, upto) {{ @labs_by_hadm_id: AND x.hadm_id = unit['hadm_id'] }})
