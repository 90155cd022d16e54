-- A prediction may use a result only once the laboratory has reported it.
CREATE OR REPLACE MACRO known_result(unit, item, since) AS (
  SELECT arg_max(x.valuenum, (x.charttime, x.labevent_id)) FROM labevents x
  WHERE x.subject_id = unit['subject_id'] AND x.itemid = item AND x.valuenum IS NOT NULL
    AND x.charttime >= since {{ @labs_by_hadm_id: AND x.hadm_id = unit['hadm_id'] }}
    {{ AND x.charttime <= unit['index_time'] AND x.storetime <= unit['index_time']
    @charttime_as_known: AND x.charttime <= unit['index_time']
    @future_data: }})
