-- Hospitals changed from ICD-9 to ICD-10 within the years that the records cover.
CREATE OR REPLACE MACRO has_code(visit, icd9, icd10) AS EXISTS (
  FROM diagnoses_icd d WHERE d.hadm_id = visit AND (
    {{ d.icd_version = 9 AND starts_with(d.icd_code, icd9) @icd_10_only: false }}
    OR {{ d.icd_version = 10 AND starts_with(d.icd_code, icd10) @icd_9_only: false }}))::INT
