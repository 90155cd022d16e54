-- Windows are stated from the index time.
CREATE OR REPLACE MACRO at_hour(unit, n) AS unit['index_time'] + to_hours(n)
