"""Dates, many categories and text, from a study to each way of using its model."""

from export.columns import assert_every_type_is_used


def test_a_table_of_every_type(tmp_path):
    assert_every_type_is_used(tmp_path)
