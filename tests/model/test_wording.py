from preflight.model.wording import quoted


def test_long_values_keep_their_ends_and_no_credential():
    folder = "https://example.org/" + "survey/" * 12
    shown = quoted([f"{folder}val.csv", f"{folder}test.csv?token=secret"]).split(", ")
    assert [len(each) for each in shown] == [62, 62]
    assert [each.rpartition("/")[2] for each in shown] == ["val.csv'", "test.csv'"]
