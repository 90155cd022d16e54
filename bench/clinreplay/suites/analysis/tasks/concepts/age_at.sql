-- Age at an event that need not belong to an admission.
CREATE OR REPLACE MACRO age_at(who, moment) AS (
  SELECT {{ x.anchor_age + year(moment) - x.anchor_year @anchor_age: x.anchor_age }}
  FROM patients x WHERE x.subject_id = who)
