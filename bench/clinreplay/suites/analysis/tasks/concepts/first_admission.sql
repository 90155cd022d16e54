-- Identifiers are random, so only times give the order.
CREATE OR REPLACE VIEW first_admission AS
FROM admission QUALIFY row_number() OVER (PARTITION BY subject_id ORDER BY {{ admittime, @lowest_id: }} hadm_id) = 1
