-- A clip may start anywhere in the cardiac cycle.
CREATE OR REPLACE VIEW echo_clip AS
SELECT r.subject_id, r.study_id, r.acquisition_datetime AS acquired,
  1 - m.smallest_area / {{ m.largest_area @first_frame_as_diastole: m.first_area }} AS fac
FROM echo_record_list r JOIN echo_pixels m USING (dicom_filepath)
QUALIFY row_number() OVER (PARTITION BY r.study_id ORDER BY r.dicom_filepath) = 1
