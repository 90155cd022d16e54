-- An order is an intention, and the eMAR also records the doses that were not given.
CREATE OR REPLACE VIEW dose_given AS
{{ SELECT hadm_id, lower(medication) AS drug, charttime FROM emar WHERE event_txt = 'Administered'
@orders_as_doses: SELECT hadm_id, lower(drug) AS drug, starttime AS charttime FROM prescriptions
@not_given_counted: SELECT hadm_id, lower(medication) AS drug, charttime FROM emar }}
