-- A patient may reach the ICU days after entering the hospital.
CREATE OR REPLACE VIEW icu_stay AS
SELECT a.*, i.stay_id, i.intime, i.outtime, {{ i.intime @wrong_anchor: a.admittime }} AS icu_start
FROM icustays i JOIN admission a USING (hadm_id)
