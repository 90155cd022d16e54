-- Follow-up starts when the patient leaves, and only for those who leave alive.
CREATE OR REPLACE VIEW first_discharge AS
SELECT f.*, {{ f.dischtime @wrong_anchor: f.admittime }} AS index_time
FROM first_admission f WHERE died_in_hospital(f) = 0
