-- The indication names what is only suspected, and the family history names other people's diseases.
CREATE OR REPLACE MACRO note_section(body, heading) AS lower(
  {{ regexp_extract(body, '(?sm)^' || heading || ':(.*?)(^[A-Z][A-Za-z ]*: *\n|\z)', 1) @section_ignored: body }})
