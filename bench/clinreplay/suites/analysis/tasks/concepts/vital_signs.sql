-- Bedside observations belong to an ICU stay.
CREATE OR REPLACE MACRO vital_signs(unit, item, since, upto) AS (
  SELECT struct_pack(n := count(*), high := max(x.valuenum), mean := avg(x.valuenum)) FROM chartevents x
  WHERE x.stay_id = unit['stay_id'] AND x.itemid = item AND x.valuenum IS NOT NULL AND in_window(x.charttime, since, upto))
