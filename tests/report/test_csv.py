import csv

from inspector.report.csv import to_csv


def test_formulas_stay_text_in_csv():
    [row] = csv.reader([to_csv([["=1+1", " @x", "a,b", -3, None]])])
    assert row == ["'=1+1", "' @x", "a,b", "-3", ""]
