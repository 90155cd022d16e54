-- The cardiothoracic ratio is defined on frontal views alone.
CREATE OR REPLACE VIEW frontal_xray AS
SELECT i.*, {{ m.heart_width / m.chest_width @wrong_denominator: m.heart_width / m.image_width }} AS ctr
FROM xray_image i JOIN xray_pixels m USING (dicom_id) WHERE i.projection IN ('PA', 'AP')
QUALIFY row_number() OVER (PARTITION BY i.study_id ORDER BY i.dicom_id) = 1
