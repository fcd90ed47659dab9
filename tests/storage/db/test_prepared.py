from sqlalchemy import Column, Integer, MetaData, Table, select

from storage.db.prepared import Prepared, inserting

numbers = Table("numbers", MetaData(), Column("number", Integer), Column("square", Integer))


def test_any_number_of_rows_is_inserted_whole_and_in_order(database):
    insert, expected = Prepared(inserting(numbers)), []
    with database.write() as connection:
        numbers.create(connection)
        for count in (0, 1, 31, 32, 33, 191, 192, 193, 224, 225, 384, 1000):
            rows = [(number, number**2) for number in range(count)]
            insert.many(connection, rows)
            expected += rows
        assert connection.execute(select(numbers)).all() == expected
        numbers.drop(connection)
