-- The doses of one drug that were given in a window of an admission.
CREATE OR REPLACE MACRO doses_of(unit, medicine, since, upto) AS (
  SELECT struct_pack(n := count(*), earliest_time := min(x.charttime)) FROM dose_given x
  WHERE x.hadm_id = unit['hadm_id'] AND x.drug = medicine AND in_window(x.charttime, since, upto))
