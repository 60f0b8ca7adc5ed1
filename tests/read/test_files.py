import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pai_adapt import InputError, evaluate_pai, read_table
from pai_adapt.read import files
from pai_adapt.read.columns import as_numbers
from pai_adapt.read.labels import as_labels

CLEAN = "arm,größe,score\nNone,1.5,1200\nCBT,,-3\nCBT,2.25,7\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def from_text(text, saved_as="utf-8", **options):
        (tmp_path / "data.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "data.csv", **options)

    return from_text


def test_a_clean_file(read):
    table = read(CLEAN)
    assert list(table["arm"]) == ["None", "CBT", "CBT"]
    np.testing.assert_array_equal(table[["größe", "score"]], [[1.5, 1200], [np.nan, -3], [2.25, 7]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1200", "1.200"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",,", ",.,"),
        CLEAN.replace(",,", ",N/A,"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1.5", '"1,5"'),
        "My trial\n\n" + CLEAN,
        CLEAN + "Total,3.75,1204\n",
        "My trial, final version\nExported today,,\n" + CLEAN,
        CLEAN.replace("CBT,,", ",,\n\nCBT,,") + "\nSource: the clinic\n",
    ],
)
def test_a_file_as_people_save_it(read, text, encoding):
    pd.testing.assert_frame_equal(read(text, encoding), read(CLEAN))


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=20), st.sampled_from(".,"))
def test_numbers_survive_exactly(tmp_path_factory, values, decimal):
    path = tmp_path_factory.mktemp("numbers") / "data.csv"
    pd.DataFrame({"x": values, "y": 0.5}).to_csv(path, sep=";", decimal=decimal, index=False)
    assert list(read_table(path)["x"]) == values


def test_skipped_rows_are_counted_and_rows_keep_their_numbers(read):
    table = read("Title\n" + CLEAN.replace("CBT,,", "\nCBT,,") + "\nNote\n", row_numbers=True)
    assert list(table.index) == [3, 5, 6]
    assert table.attrs["skipped"] == {
        "title rows": 1,
        "further header rows": 0,
        "empty rows": 2,
        "footnote rows": 1,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n"1,234",2\n', "'a', row 2.*decimal"),
        ("a;b\n1.234;2\n", "'a', row 2.*decimal"),
        ("a,b,c\n1,2,3\n1,2,5,3\n", "Row 3 has 4 fields"),
        ("a,b,c\n1,2,3\n1,2\n4,5,6\n", "Row 3 has 2 fields"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_doubtful_file_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_settle_doubts(read):
    assert read("a;b\n1.234;2\n", decimal=",")["a"].item() == 1234
    assert read("a;b\n1,234;2\n", decimal=",")["a"].item() == 1.234
    assert read("a;b\n1.234;2\n", decimal=".")["a"].item() == 1.234
    assert read("a,b\nда,2\n", "cp1251", encoding="cp1251")["a"].item() == "да"
    assert list(read("a,b,c\n-99,9,9\n", missing_codes="-99,b:9").iloc[0].isna()) == [
        True,
        True,
        False,
    ]
    assert list(read("id,b\n007,1\n12,2\n")["id"]) == ["007", "12"]


def test_the_same_trial_in_each_format_gives_identical_results(table, as_trial, tmp_path):
    table = table.round(3).rename(columns={"comorbid_depression": "mdd"}).reset_index(drop=True)
    coded = table.assign(arm=table["arm"].map({"A": 2, "B": 1}))
    labels = {"variable_value_labels": {"arm": {2: "A", 1: "B"}}}
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_csv(tmp_path / "t.tsv", index=False, sep="\t", decimal=",")
    table.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    table.to_parquet(tmp_path / "t.parquet")
    pyreadstat.write_xport(table, tmp_path / "t.xpt")
    pyreadstat.write_dta(coded, tmp_path / "t.dta", **labels)
    declared = {"missing_ranges": {"bdi": [-99]}}
    pyreadstat.write_sav(coded.fillna({"bdi": -99}), tmp_path / "t.sav", **labels, **declared)
    folder = tmp_path / "t.folder"
    folder.mkdir()
    parts = {"features": table.iloc[:, 2:], "labels": table["hama_post"], "groups": table["arm"]}
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.txt", sep="\t", index=False, na_rep="NA")

    expected = evaluate_pai(as_trial(table), repeats=1, n_jobs=1).patients
    for path in tmp_path.iterdir():
        patients = evaluate_pai(as_trial(read_table(path)), repeats=1, n_jobs=1).patients
        pd.testing.assert_frame_equal(patients, expected, check_exact=True, obj=path.name)


def test_an_empty_line_in_the_authors_folder_is_a_missing_value(tmp_path):
    files = {
        "features": "x\ty\n1\t2\n3\t4\n5\t6\n",
        "labels": "label\n7\n\n9\n",
        "groups": "group\nA\nB\nA\n",
        "categorical_vars": "y\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    table = read_table(tmp_path)
    np.testing.assert_array_equal(table["label"], [7, np.nan, 9])
    assert table["y"].dtype == "category"
    (tmp_path / "labels.txt").write_text("label\n7\n9\n")
    with pytest.raises(InputError, match="3, 2, 3 rows"):
        read_table(tmp_path)


def test_value_labels_replace_codes_only_where_all_have_one(tmp_path):
    labels = {"cgi": {1: "well", 2: "ill"}, "pain": {0: "none"}}
    frame = pd.DataFrame({"cgi": [1, 2], "pain": [0, 4]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    assert read_table(tmp_path / "t.sav").to_numpy().tolist() == [["well", 0], ["ill", 4]]
    assert list(read_table(tmp_path / "t.sav", keep_codes="cgi")["cgi"]) == [1, 2]


def test_a_sheet_is_chosen_not_guessed(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        for number, name in enumerate(["Notes", "Data"]):
            pd.DataFrame({"x": [number]}).to_excel(workbook, sheet_name=name, index=False)
    with pytest.raises(InputError, match="'Notes', 'Data'"):
        read_table(tmp_path / "t.xlsx")
    assert [read_table(tmp_path / "t.xlsx", sheet=s)["x"].item() for s in ("data", 2)] == [1, 1]


@pytest.mark.parametrize("name", ["t.xlsx", "t.sav", "t.sas7bdat", "t.parquet", "t.csv", "t.docx"])
def test_a_broken_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04\0\0\x81")
    with pytest.raises(InputError, match=name[2:]):
        read_table(tmp_path / name)


def test_an_oversized_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_declared_codes_are_unambiguous_counted_and_precede_labels(read, tmp_path):
    with pytest.raises(InputError, match="Write sex:9"):
        read("sex,hamd\n9,9\n", missing_codes="sex:8,9")
    labels = {"status": {1: "dead", 9: "unknown"}}
    pyreadstat.write_sav(
        pd.DataFrame({"status": [1, 9]}), tmp_path / "t.sav", variable_value_labels=labels
    )
    table = read_table(tmp_path / "t.sav", missing_codes="status:9")
    assert list(table["status"].isna()) == [False, True]
    assert table.attrs["blanked"] == {"status": 1}


ROWS = "".join(f"{'AB'[k % 2]},{30 + k},{k}.5\n" for k in range(12))


@pytest.mark.parametrize(
    "header",
    [
        "Allocation,Baseline,Baseline\narm,age,y\n",
        "Allocation,Baseline,\narm,age,y\n",
        "arm,Baseline,\n,age,y\n",
        "arm,age,y\n,years,points\n",
        'arm,age,y\nCondition,How old are you?,Total\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n',
    ],
)
def test_headers_of_several_rows(read, header):
    table = read(header + ROWS)
    pd.testing.assert_frame_equal(table, read("arm,age,y\n" + ROWS))
    assert table.attrs["skipped"]["further header rows"] == header.count("\n") - 1


def test_repeated_names_are_told_apart_by_the_row_above(read):
    assert list(read(",pre,post\narm,y,y\n" + ROWS)) == ["arm", "pre y", "post y"]


def test_a_first_patient_of_words_is_no_header(read):
    assert len(read("arm,age,y\nA,unknown,withdrew\n" + ROWS)) == 13


@pytest.mark.parametrize("separator", [" ", "   ", "\t"])
@pytest.mark.parametrize("row_names", [False, True])
def test_spaces_and_rs_row_names(read, separator, row_names):
    rows = [f'"{k}",' * row_names + row for k, row in enumerate(ROWS.splitlines(), 1)]
    text = "\n".join(['"arm","age","y"', *rows]).replace(",", separator)
    pd.testing.assert_frame_equal(read(text)[["arm", "age", "y"]], read("arm,age,y\n" + ROWS))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("closed_in", [None, 6, 9])
def test_no_row_vanishes_behind_a_quote(read, separator, closed_in):
    notes = {5: '"much better', closed_in: 'a 5" scar'}
    rows = [f"{row},{notes.get(k, '')}" for k, row in enumerate(ROWS.splitlines())]
    with pytest.raises(InputError, match="Row 7 opens a quote"):
        read("\n".join(["arm,age,y,note", *rows, ""]).replace(",", separator))


def test_notes_may_span_lines(read):
    notes = [
        "well, calm, sleeping, eating\nback at work",
        "ends in a newline\n",
        *["x" * 20] * 9000,
    ]
    table = read(pd.DataFrame({"n": range(9002), "note": notes}).to_csv(index=False))
    assert list(table["note"]) == [note.strip() for note in notes]


@pytest.mark.parametrize("text", ["≥55", "Müller", "µg", "±", "日本", "½"])
def test_valid_utf_8_is_read_as_such(read, text):
    assert read(f"a,b\n{text},1\n")["a"].item() == text


def test_a_wide_file(read):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 7500))).add_prefix("gene_")
    pd.testing.assert_frame_equal(read(wide.to_csv(index=False)), wide, check_column_type=False)


def test_several_answers_are_no_decimals(read):
    text = "a;b\n" + "".join(
        f"{a};{b}\n"
        for a, b in zip(["1", "3", "1,3", "2,4"], ["1", "2", "1,5", "2,5"], strict=True)
    )
    assert read(text).to_numpy().tolist() == [["1", 1], ["3", 2], ["1,3", 1.5], ["2,4", 2.5]]
    assert read(text, decimal=",")["a"][2] == 1.3


def test_what_a_workbook_hides(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.create_sheet("lists")["A1"] = "x"
    workbook["lists"].sheet_state = "hidden"
    for row in [[], [None, "arm", "y"], [None, "A", 1], [None, None, "#REF!"], [None, "B", "#N/A"]]:
        workbook.active.append(row)
    workbook.active.merge_cells("B3:B4")
    workbook.active["B900000"] = " "
    workbook.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", row_numbers=True)
    assert dict(table["arm"]) == {3: "A", 4: "A", 5: "B"}
    for use in (as_numbers, as_labels):
        with pytest.raises(InputError, match="row 4: '#REF!' is a spreadsheet error"):
            use(table["y"])


def test_an_impossible_date_is_missing(tmp_path):
    frame = pd.DataFrame({"seen": [13_797_216_000.0, 1e18]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_format={"seen": "DATE11"})
    assert list(read_table(tmp_path / "t.sav")["seen"]) == [pd.Timestamp("2020-01-01"), pd.NaT]


def test_where_keeps_rows_and_counts_the_rest(read):
    text = "site,visit,y\na,1,1\nb,1,2\nc,1,3\na,2,4\n"
    table = read(text, where="visit=1, Site=A,site=b")
    assert (list(table["y"]), table.attrs["skipped"]["rows left out by where"]) == ([1, 2], 2)
    for where, message in {"visit=3": "Unknown value", "visit": "like site=A"}.items():
        with pytest.raises(InputError, match=message):
            read(text, where=where)


@pytest.mark.parametrize(
    ("labels", "last", "kept"),
    [
        (["Partial"] * 5 + ["Total"] * 4, "Total,A,1", 10),
        (["Poor", "Average", "Good"] * 3, "average,,1", 10),
        (["Partial"] * 9, "Total,A,1", 10),
        (["Partial"] * 9, "Total,,1", 10),
        (["Partial"] * 9, "Total,,9", 9),
        (["Partial"] * 9, "Mean,,0.8", 9),
        ([f"P{k}" for k in range(9)], "Total,9,9", 9),
    ],
)
def test_a_patient_is_not_taken_for_a_row_of_totals(tmp_path, labels, last, kept):
    rows = ["first,arm,y", *(f"{label},A,1" for label in labels), last]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    assert len(read_table(tmp_path / "t.csv")) == kept
