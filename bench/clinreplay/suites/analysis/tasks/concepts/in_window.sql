-- Every window includes both of its ends.
CREATE OR REPLACE MACRO in_window(moment, since, upto) AS
  {{ moment BETWEEN since AND upto
  @dates_for_times: moment::DATE BETWEEN since::DATE AND upto::DATE
  @end_moved: moment BETWEEN since AND upto + to_hours(24)
  @start_dropped: moment <= upto
  @end_dropped: moment >= since }}
