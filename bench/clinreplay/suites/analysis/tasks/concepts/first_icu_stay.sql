-- One stay a patient keeps the rows independent.
CREATE OR REPLACE VIEW first_icu_stay AS
FROM icu_stay QUALIFY row_number() OVER (
  PARTITION BY {{ subject_id @first_stay_per_admission: hadm_id }} ORDER BY {{ intime, @lowest_id: }} stay_id) = 1
