-- A note names a disease as often to deny it as to report it.
CREATE OR REPLACE MACRO note_asserts(body, heading, term) AS (len([
  line FOR line IN string_split(note_section(body, heading), chr(10)) IF contains(line, term)
  {{ AND NOT regexp_matches(line, '^ *(no|denies|negative for|possible|history of) |was ruled out') @negation_ignored: }}
]) > 0)::INT
