-- StudyTime is the number HHMMSS.fff, so 00:05:07 is 507.
CREATE OR REPLACE VIEW xray_image AS
SELECT subject_id, study_id, dicom_id, ViewPosition AS projection, strptime(StudyDate::VARCHAR, '%Y%m%d')
  {{ + to_seconds(floor(StudyTime / 10000) * 3600 + floor(StudyTime / 100) % 100 * 60 + floor(StudyTime) % 100)
  @date_as_midnight: }} AS taken
FROM cxr_metadata
