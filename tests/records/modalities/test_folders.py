"""The user's own folders, and the files that are handed to a task."""

import gzip
import shutil

import numpy as np
import pytest
import wfdb

from clinreplay.core.errors import InputError
from clinreplay.records import open_records
from clinreplay.records.modalities import LAYOUT, TABLES, find_modalities, open_modalities
from clinreplay.records.storage import connect

ECG_LIST = "subject_id,study_id,file_name,ecg_time,path\n1,40,40,2150-01-02 03:04:05,{}\n"


def read(modalities, query):
    database = connect()
    modalities.register(database)
    return database.sql(query).fetchall()


def test_the_real_demo_is_read_in_place_and_the_phantoms_share_its_form(shared_data, modalities, rows, tmp_path):
    demo = open_modalities(open_records([shared_data / "mimic" / "iv-demo", shared_data / "mimic" / "ecg-demo"]))
    assert (
        [name for name in ("discharge", "ecg_record_list") if demo.has(name)],
        demo.generated,
        demo.has_files("ecg"),
        demo.has_files("cxr"),
    ) == (
        ["ecg_record_list"],
        False,
        True,
        False,
    )
    paths = [path for (path,) in read(demo, "SELECT path FROM ecg_record_list ORDER BY study_id")]
    assert len(paths) == 659
    assert read(demo, "FROM discharge") == []
    demo.export("ecg", paths[:1], tmp_path, link=False)
    real = wfdb.rdrecord(str(tmp_path / paths[0]))
    ours = wfdb.rdrecord(str(modalities.locate("ecg", rows("FROM ecg_record_list")[0].path)))
    for field in "sig_name", "fs", "sig_len", "fmt", "adc_gain", "baseline", "units", "adc_res":
        assert getattr(ours, field) == getattr(real, field)


def test_generated_tables_read_the_same_as_a_users_download(modalities, tmp_path):
    for name, table in modalities.tables.items():
        place = tmp_path / "physionet.org" / "files" / f"project-{name}" / "1.0"
        place.mkdir(parents=True)
        shutil.copy(table.path, place)
    found = find_modalities([tmp_path])
    assert all(map(found.has, TABLES))
    assert not found.has_files("ecg")
    for name in TABLES:
        assert read(found, f"FROM {name} ORDER BY ALL") == read(modalities, f"FROM {name} ORDER BY ALL"), name


def test_columns_are_matched_by_name(tmp_path):
    text = "\ufeffstudytime;Extra;STUDY_ID;Subject_ID;studydate;dicom_id\r\n507.25;x;50;1;21500102;a-b\r\n\r\n"
    (tmp_path / "MIMIC-CXR-2.0.0-Metadata.csv").write_bytes(text.encode())
    (tmp_path / "chexpert.csv").write_text("study_id,subject_id,Pleural_Effusion,edema\n50,1,-1.0,\n")
    found = find_modalities([tmp_path])
    assert read(found, "FROM cxr_metadata") == [("a-b", 1, 50, None, None, None, 21500102, 507.25)]
    assert read(found, 'SELECT "Pleural Effusion", Edema FROM cxr_chexpert') == [(-1, None)]


def test_a_long_note_keeps_its_lines_and_quotes(tmp_path):
    text = '\nName:  ___, "quoted";\n\n' + "A line, with commas.\n" * 5000
    header = "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text\n"
    row = '1-DS-1,1,2,DS,1,2150-01-02 00:00:00,,"' + text.replace('"', '""') + '"\n'
    (tmp_path / "discharge.csv.gz").write_bytes(gzip.compress((header + row).encode()))
    assert read(find_modalities([tmp_path]), "SELECT text FROM discharge") == [(text,)]


def test_a_missing_column_is_named(tmp_path):
    (tmp_path / "record_list.csv").write_text("subject_id,study_id,path\n1,40,files/40\n")
    with pytest.raises(InputError, match=r"record_list\.csv.*ecg_time"):
        find_modalities([tmp_path])


@pytest.mark.parametrize(("path", "error"), [("files/40", r"40\.hea is missing"), ("../40", "not within its folder")])
def test_a_listed_file_must_be_whole_and_within_the_folder(tmp_path, path, error):
    (tmp_path / "ecg" / "files").mkdir(parents=True)
    (tmp_path / "ecg" / "record_list.csv").write_text(ECG_LIST.format(path))
    for name in "ecg/files/40.dat", "40.dat", "40.hea":
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=error):
        find_modalities([tmp_path / "ecg"]).export("ecg", [path], tmp_path / "out")


def test_an_export_holds_the_listed_files_and_a_copy_is_its_own(modalities, rows, tmp_path):
    path = rows("FROM ecg_record_list")[1].path
    modalities.export("ecg", [path], tmp_path)
    modalities.export("ecg", [path], tmp_path, link=False)
    assert {file for file in tmp_path.rglob("*") if file.is_file()} == {
        tmp_path / f"{path}.{end}" for end in ("dat", "hea")
    }
    (tmp_path / f"{path}.dat").write_bytes(bytes(120_000))
    assert np.nanmax(wfdb.rdrecord(str(modalities.locate("ecg", path))).p_signal) > 0.5


def test_a_deleted_cache_comes_back_byte_for_byte(records, modalities, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("CLINREPLAY_CACHE", str(tmp_path))
    again = open_modalities(records)
    for name in LAYOUT:
        assert again.tables[name].path.read_bytes() == modalities.tables[name].path.read_bytes()
    path = rows("FROM cxr_record_list")[-1].path
    assert again.locate("cxr", path).read_bytes() == modalities.locate("cxr", path).read_bytes()
