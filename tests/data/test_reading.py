import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.core.data import encode
from tests.data.examples import cells

EXPECTED = {"soil": ["sand", "very wet", "None"], "rain": [1.5, -2.0, 30.25], "n": [1, 2, 3]}


def model_of(**states):
    return pb.MarkovNetwork(states)


@pytest.mark.parametrize(
    "text",
    [
        "soil,rain,n\nsand,1.5,1\nvery wet,-2,2\nNone,30.25,3\n",
        "\ufeffsoil\train\tn\r\nsand\t1.5\t1\r\nvery wet\t-2\t2\r\nNone\t30.25\t3",
        "sep=;\nsoil;rain;n\nsand;1,5;1\nvery wet;-2;2\nNone;30,25;3\n",
        "Field notes, 2020\n\nsoil, rain, n\nsand, 1.5, 1\n\nvery wet , -2, 2\n,,\nNone, 30.25, 3\n\n",
        "Field notes,,,\n,,,\nsoil,rain,n,\nsand,1.5,1,\nvery wet,-2,2\nNone,3.025e1,3,,\n",
        '"","soil","rain","n"\n"1","sand",1.5,1\n"2","very wet",-2,2\n"3","None",30.25,3\n',
        "soil|rain|n\rsand|1.5|1\rvery wet|-2|2\rNone|30.25|3\r",
    ],
)
def test_one_table_as_it_is_really_saved(load_text, text):
    data = load_text("a.csv", text, pb.load_data)
    assert cells(data) == EXPECTED
    assert list(map(str, data.dtypes)) == ["category", "float64", "int64"]


@pytest.mark.parametrize("text", ["1,0,1\n0,0,1\n", "1,0,1\r\n0,0,1", "1 0 1\n0 0 1\n", "0,1,2\n1,0,1\n0,0,1\n"])
def test_numbered_columns(load_text, text):
    assert cells(load_text("a.data", text, pb.load_data)) == {"0": [1, 0], "1": [0, 0], "2": [1, 1]}


def test_a_first_row_that_could_be_either(load_text):
    with pytest.raises(pb.FormatError, match="line 1: The first row could be a case"):
        load_text("a.csv", "0,1\n0,1\n", pb.load_data)
    assert len(load_text("a.csv", "0,1\n0,1\n", pb.load_data, header=False)) == 2
    assert len(load_text("a.csv", '"0","1"\n0,1\n', pb.load_data)) == 1


def test_a_model_names_the_columns_of_a_file_without_a_header(load_text):
    rbm = pb.RBM([[1.0], [2.0]])
    assert cells(load_text("a.data", "1,1\n1,0\n", pb.load_data, rbm)) == {"v0": [1, 1], "v1": [1, 0]}
    assert cells(load_text("a.data", "y\nx\n", pb.load_data, model_of(a=["x", "y"]))) == {"a": ["y", "x"]}


def test_na_is_a_word_unless_it_stands_among_numbers(load_text):
    assert cells(load_text("a.csv", "at,n\nNA,1\nEU,\n", pb.load_data)) == {"at": ["NA", "EU"], "n": [1, None]}
    assert cells(load_text("a.csv", "at,n\nNA,1\nEU,NA\n", pb.load_data)) == {"at": [None, "EU"], "n": [1, None]}
    assert cells(load_text("a.csv", "at\nNA\nEU\n", pb.load_data, missing=["NA"])) == {"at": [None, "EU"]}


@pytest.mark.parametrize("text", ['a,b\n"1,030.5",0\n2,0\n', "a;b\n1.030,5;0\n2;0\n", "a;b\n1\u00a0030,5;0\n2;0\n"])
def test_grouped_thousands(load_text, text):
    assert load_text("a.csv", text, pb.load_data)["a"].tolist() == [1030.5, 2]


def test_an_accent_is_one_label_however_it_is_stored(load_text):
    assert load_text("a.csv", "a\nsabl\u00e9\nsable\u0301\n", pb.load_data)["a"].tolist() == ["sablé", "sablé"]


def test_a_model_decides_what_is_a_label(load_text):
    model = model_of(at=["NA", "None"], on=[False, True], n=[1, 20], code=["007", "7"])
    data = load_text("a.csv", "on,n,at,code\nTRUE,NA,NA,007\nfalse,20.0,None,7\n?,1,,NA\n", pb.load_data, model)
    expected = {"on": [True, False, None], "n": [None, 20, 1], "at": ["NA", "None", None], "code": ["007", "7", None]}
    assert cells(data) == expected


def test_an_unknown_label_names_its_line_its_column_and_the_states(load_text):
    with pytest.raises(pb.InvalidQuery, match=r"a.csv, line 4: In column 'a', 'Yes' .*'no', 'yes'. Did you mean 'yes'"):
        load_text("a.csv", "a\nno\n\nYes\n", pb.load_data, model_of(a=["no", "yes"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: This row has 1 cells, but the one on line 1 has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: This row has 3 cells"),
        ("a,a\n1,2\n", "Two columns are named 'a'"),
        ("a,,b\n1,2,3\n", "Column 2 has values but no name"),
        ('a,b\n1,"2\n3,4\n', "line 2: .*quotation marks"),
        ("a;b\n1,234;5\n", "line 2: .*decimals or thousands"),
        ("income;b\n1.200;x\n950;y\n12.500;x\n", "line 2: In column 'income', .*decimals or thousands"),
        ("income,b\n1.200,x\n950,y\n", "decimals or thousands"),
        ("39,Clerk,77516,North\n50,Farmer,83311,North\n38,Farmer,215646,South\n", "case or a header"),
        ("sunny,,,yes\nrain,mild,high,no\nrain,cool,low,yes\n", "case or a header"),
        ("sunny,,,\nrain,mild,high,no\nrain,cool,low,no\n", "case or a header"),
        ("sunny,hot,high\nrain,mild,high\ncloudy,cool,low\n", "case or a header"),
        ("kg\n1,5\n2,5\n", "line 1: .*case or a header"),
        ('a,b\n"x,1\n"y,2\nz,3\n', "line 2: .*quotation marks"),
        ("a,b\nx,y\nz", "line 3: This row has 1 cells"),
        ("a,n\n,(kg)\nx,1\ny,2\n", "line 2: .*looks like a unit"),
        ("a,n\nNew York,1\nNew\u00a0York,2\n", "differ only in"),
        ("# note, more\na,b\nx,y\nz,w\n", "line 1: .*or a comment"),
        ("PK\x03\x04", "ZIP archive"),
        ("a,b\n1.5,x\n2.5,x\n#DIV/0!,y\n", "line 4: In column 'a', '#DIV/0!' stands among numbers"),
        ("yes,no\nyes,yes\nno,no\n", "could be a case or a header"),
        ("sand,1.5\nloam,2.5\n", "could be a case or a header"),
    ],
)
def test_refusals(load_text, text, message):
    with pytest.raises(pb.FormatError, match=message):
        load_text("a.csv", text, pb.load_data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pet,age\ncat,1\ndog,2\nTotal,3\n", "line 4.*row of totals"),
        ("age,pet\n1,cat\n2,dog\nTOTAL:,\n", "line 4.*row of totals"),
        ("sick,age\nyes,1\nno,2\nNo,3\n", "line 4.*differ only in letter case"),
    ],
)
def test_slips_that_would_add_a_state_are_named(tmp_path, text, message):
    (tmp_path / "cases.csv").write_text(text)
    with pytest.raises(pb.FormatError, match=message):
        pb.load_data(tmp_path / "cases.csv")


def test_genotypes_may_differ_by_case(tmp_path):
    (tmp_path / "cases.csv").write_text("one,two\nAA,AABB\nAa,AaBb\naa,aabb\n")
    assert pb.load_data(tmp_path / "cases.csv").nunique().tolist() == [3, 3]


@pytest.mark.parametrize("dash", ["-", ".", "—"])
def test_a_dash_among_numbers_is_missing_but_not_beside_a_plus(dash, tmp_path):
    (path := tmp_path / "d.csv").write_text(f"age,sex,rh\n31,f,+\n{dash},m,-\n25,{dash},-\n40,m,+\n", encoding="utf-8")
    table = pb.load_data(path)
    assert (table.isna().sum().tolist(), table["age"].sum()) == ([1, 1, 0], 96)
    model = pb.learn.bayesian_network(table, types="discrete")
    assert pb.load_data(path, model).isna().sum().tolist() == [1, 1, 0]


@pytest.mark.parametrize("note", ["\nFrom our survey,\n", "Source: our survey,\n", "* see page 3,\n"])
def test_a_note_below_the_table_is_not_a_case(note, tmp_path):
    (path := tmp_path / "d.csv").write_text(rows := "pet,sex\ncat,f\ndog,m\nguinea pig,\n")
    assert len(pb.load_data(path)) == 3
    path.write_text(rows + note)
    with pytest.raises(pb.FormatError, match="note below the table"):
        pb.load_data(path)


@pytest.mark.parametrize("above", ["", "# a comment\n", "# made by us, in 2020, by hand\n", "Notes, 2020, draft\n\n"])
def test_a_header_may_start_with_a_hash(load_text, above):
    text = above + "# of kids,smoker,city\n2,yes,Rome\n0,no,Oslo\n1,no,Rome\n3,no,Oslo\n"
    rows = load_text("a.csv", text, pb.load_data)
    assert (list(rows), len(rows)) == (["# of kids", "smoker", "city"], 4)


def test_without_a_header_a_first_case_with_gaps_is_kept(load_text):
    rows = load_text("a.csv", "sunny,,\nrain,mild,no\n", pb.load_data, header=False)
    assert cells(rows) == {"0": ["sunny", "rain"], "1": [None, "mild"], "2": [None, "no"]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1.200;0,5\n950;1\n", {}, [1200, 950]),
        ("a;b\n1.200;0.5\n950;1\n", {}, [1.2, 950]),
        ("a;b\n1,234;0,5\n", {}, [1.234]),
        ("a,b\n1.200,x\n12.500,y\n", {}, [1.2, 12.5]),
        ("a;b\n1.200;x\n950;y\n", {"decimal": ","}, [1200, 950]),
        ("a;b\n1.200;x\n950;y\n", {"decimal": "."}, [1.2, 950]),
        ("a,b\n0.5,x\n-999.0,y\n", {"missing": [-999]}, [0.5, None]),
        ("a,b\nNA,x\nN,y\n", {"missing": "NA"}, [None, "N"]),
        ("a,b\n0.5,x\n,\nNaN,\nNULL,y\n", {}, [0.5, None, None]),
    ],
)
def test_marks_and_gaps_in_numbers(load_text, text, options, expected):
    assert cells(load_text("a.csv", text, pb.load_data, **options))["a"] == expected


def test_arguments_act_or_raise(load_text):
    with pytest.raises(pb.InvalidQuery, match="`header` is True"):
        load_text("a.csv", "a\nx\n", pb.load_data, header=0)  # to pandas, 0 means the opposite of False
    with pytest.raises(pb.InvalidQuery, match="'NA' is not a value"):
        load_text("a.csv", "a\nx\nNA\n", pb.load_data, model_of(a=["x", "y"]), missing=["?"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_windows_saves_it(load_text, encoding):
    rows = load_text("a.csv", "città\tprice\r\nZürich\t5 €\r\nÄÖÜ\t½\r\n".encode(encoding), pb.load_data)
    assert cells(rows) == {"città": ["Zürich", "ÄÖÜ"], "price": ["5 €", "½"]}


@pytest.mark.parametrize("gap", ["NULL", "n/a", "#N/A", "-", "?"])
def test_a_file_and_a_dataframe_have_the_same_gaps(tmp_path, gap):
    frame = pd.DataFrame({"kg": [1.5, gap, 2.25, 3.5], "sex": ["f", gap, "m", "None"]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for table in (frame, pb.load_data(tmp_path / "a.csv")):
        found = pb.learn.variables(table)
        assert (found["kg"].kind, found["sex"].states) == ("continuous", ("None", "f", "m"))
    assert np.isnan(encode(found, frame)[:, 1]).all()


def test_several_files_are_typed_as_one_table(tmp_path, command):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("kids,y\n" + "0,a\n1,b\n2,a\n3+,b\n" * 10)
    paths[1].write_text("y;kids\n" + "a;0\nb;1\na;2\n" * 10)
    command("learn", *paths, "--kind", "bn", "-o", tmp_path / "out.pgmb")
    joined = pd.concat([pb.load_data(path) for path in paths])
    for found in (pb.load(tmp_path / "out.pgmb").variables, *map(pb.learn.variables, (joined, pb.load_data(paths)))):
        assert found["kids"].states == ("0", "1", "2", "3+")


@pytest.mark.parametrize(("last", "expected"), [("7", 7), ("", None), ("007", "007"), ("1 200", 1200), ("0.5", 0.5)])
def test_a_long_column_is_typed_by_all_its_cells(load_text, last, expected):
    text = "n,b\n" + "".join(f"{n},x\n" for n in range(200)) + f"{last},x\n"
    assert cells(load_text("a.csv", text, pb.load_data))["n"][-1] == expected


def test_a_hash_header_above_words_and_a_gap_among_booleans(load_text):
    rows = load_text("a.csv", "# colour,ok\nred,TRUE\nblue,NA\nred,FALSE\nred,FALSE\n", pb.load_data)
    assert cells(rows) == {"# colour": ["red", "blue", "red", "red"], "ok": ["TRUE", None, "FALSE", "FALSE"]}


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1251", "дождь"), ("windows-1250", "Łódź"), ("shift-jis", "晴れ"), ("gbk", "下雨")]
)
def test_a_named_code_page_leaves_unicode_as_it_is(load_text, encoding, label):
    with pb.settings.using(encoding=encoding):
        for saved_as in (encoding, "utf-8", "utf-16"):
            rows = load_text("a.csv", f"§,n\n{label},1\n".encode(saved_as), pb.load_data)
            assert cells(rows) == {"§": [label], "n": [1]}


def test_the_command_takes_a_code_page_and_a_refusal_names_it(tmp_path, command):
    text = "variable sky { type discrete [2] { 晴れ, 雨、風 }; } probability (sky) { table 0.25, 0.75; }"
    (path := tmp_path / "a.bif").write_text(text, "shift_jis")
    assert "雨、風" in command("--encoding", "shift_jis", "query", path, "sky")[1]
    assert "pgmbridge --encoding" in command("query", path, "sky")[2]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_row_labels_as_r_writes_a_table(load_text, separator):
    text = '"kg","pet"\n"1",4.5,"cat"\n"2",NA,"dog"\n'.replace(",", separator)
    assert cells(load_text("a.csv", text, pb.load_data)) == {"kg": [4.5, None], "pet": ["cat", "dog"]}


def test_a_measurement_becomes_the_range_that_holds_it(load_text):
    model = model_of(kg=["<=1.5", "1.5..4", ">4"], pet=["cat"])
    rows = load_text("a.csv", "kg;pet\n1,5;cat\n?;cat\n1.200,5;cat\n", pb.load_data, model)
    assert cells(rows)["kg"] == ["<=1.5", None, ">4"]
    assert cells(load_text("a.csv", "kg\n>4\n2\n", pb.load_data, model))["kg"] == [">4", "1.5..4"]


@pytest.mark.parametrize("call", [pb.learn.variables, model_of(a=[0, 1]).log_prob])
def test_the_name_of_a_file_is_not_data(call):
    with pytest.raises(pb.InvalidQuery, match=r"Read a file with pgmbridge\.load_data"):
        call("cases.csv")
