-- The start of a window that excludes the hour itself.
CREATE OR REPLACE MACRO past_hour(unit, n) AS unit['index_time'] + to_hours(n) + to_microseconds(1)
