import os
from urllib.parse import urlparse

from pg8000.native import Connection


def connect() -> Connection:
    url = urlparse(os.environ["DATABASE_URL"])
    return Connection(url.username, host=url.hostname, port=url.port, password=url.password, database=url.path[1:])


def lend(database: Connection, title: str, due: str) -> None:
    database.run("INSERT INTO loans VALUES (:title, :due)", title=title, due=due)


def overdue(database: Connection, today: str) -> "list[str]":
    return [title for [title] in database.run("SELECT title FROM loans WHERE due < :today", today=today)]
