-- dod also records deaths after discharge.
CREATE OR REPLACE MACRO died_in_hospital(unit) AS (
  SELECT {{ x.hospital_expire_flag @dod_as_hospital_death: (unit['dod'] IS NOT NULL)::INT }}
  FROM admissions x WHERE x.hadm_id = unit['hadm_id'])
