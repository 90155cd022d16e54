-- Counting midnights makes a two-hour stay last a day.
CREATE OR REPLACE MACRO days_between(since, upto) AS
  {{ (epoch(upto) - epoch(since)) / 86400 @calendar_days: date_diff('day', since, upto) }}
