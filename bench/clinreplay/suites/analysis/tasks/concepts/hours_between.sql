-- Elapsed time, with its fraction.
CREATE OR REPLACE MACRO hours_between(since, upto) AS (epoch(upto) - epoch(since)) / 3600
