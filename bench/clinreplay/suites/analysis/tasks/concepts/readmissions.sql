-- Other admissions of the same patient that start in a window.
CREATE OR REPLACE MACRO readmissions(unit, since, upto) AS (
  SELECT struct_pack(n := count(*), earliest_time := min(x.admittime)) FROM admissions x
  WHERE x.subject_id = unit['subject_id'] AND x.hadm_id <> unit['hadm_id'] AND in_window(x.admittime, since, upto))
