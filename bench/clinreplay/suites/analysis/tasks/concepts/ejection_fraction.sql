-- The measurement table is long, and its results are text.
CREATE OR REPLACE VIEW ejection_fraction AS
SELECT subject_id, measurement_id, measurement_datetime AS measured, try_cast(result AS DOUBLE) AS lvef
FROM echo_measurements WHERE measurement = 'lvef'
