-- A study may hold several images, and -1 marks a finding that the report left uncertain.
CREATE OR REPLACE VIEW xray_study AS
SELECT i.subject_id, i.study_id, min(i.taken) AS taken,
  max(coalesce({{ l.$label = 1 @uncertain_as_positive: l.$label <> 0 }}, false)::INT) AS labelled
FROM xray_image i LEFT JOIN cxr_chexpert l USING (study_id)
GROUP BY i.subject_id, i.study_id {{ @rows_as_units: , i.dicom_id }}
