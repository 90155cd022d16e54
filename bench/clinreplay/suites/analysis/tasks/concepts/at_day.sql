-- A day is 24 hours, not a date.
CREATE OR REPLACE MACRO at_day(unit, n) AS unit['index_time'] + to_days(n)
