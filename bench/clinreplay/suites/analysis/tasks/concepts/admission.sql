-- anchor_age holds only in anchor_year, and an admission may come many years later.
CREATE OR REPLACE VIEW admission AS
SELECT a.subject_id, a.hadm_id, a.admittime, a.dischtime, p.dod, (p.gender = 'M')::INT AS male,
  {{ p.anchor_age + year(a.admittime) - p.anchor_year @anchor_age: p.anchor_age }} AS age
FROM admissions a JOIN patients p USING (subject_id)
