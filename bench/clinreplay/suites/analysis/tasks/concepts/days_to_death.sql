-- dod is a date, so it is compared with a date.
CREATE OR REPLACE MACRO days_to_death(unit) AS
  {{ unit['dod'] - unit['index_time']::DATE @date_as_midnight: (epoch(unit['dod']) - epoch(unit['index_time'])) / 86400 }}
