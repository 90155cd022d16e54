-- A specimen has a row for each test, organism and antibiotic.
CREATE OR REPLACE VIEW culture AS
SELECT subject_id, micro_specimen_id, spec_type_desc, max(hadm_id) AS linked_hadm_id,
  min({{ charttime @date_as_midnight: chartdate }}) AS collected, (count(org_name) > 0)::INT AS positive
FROM microbiologyevents WHERE charttime IS NOT NULL
GROUP BY subject_id, micro_specimen_id, spec_type_desc {{ @rows_as_units: , microevent_id }}
