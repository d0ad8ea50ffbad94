"""services.py start|stop: the servers in $TWINRUN_SERVICES, on this sandbox's loopback.

Their data is files in the image, so each side has its own, and a rerun starts from the same.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

PROVIDED = Path("/var/twinrun/provided")
DATA = Path("/var/twinrun/services")
START_SECONDS = 60
STOP_SECONDS = 15
# The first PostgreSQL whose image asks for SCRAM.
FIRST_WITH_SCRAM = 14
MYSQL_PORT = 3306


@dataclass
class Service:
    server: str
    version: str
    packages: str
    host: str
    port: int
    user: str
    password: str
    needs_password: bool
    root_password: str
    database: str
    scripts: list[str]
    sorts_as_english: bool
    has_old_logins: bool
    replica_set: str

    @property
    def folder(self) -> Path:
        return DATA / f"{self.server}-{self.port}"

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def prefix(self) -> Path:
        return PROVIDED / f"{self.packages.split('=')[0]}-{hashlib.sha256(self.packages.encode()).hexdigest()[:8]}"

    def spawn(self, program: str, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [self.prefix / "bin" / program, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={
                    "PATH": f"{self.prefix}/bin:/usr/bin:/bin",
                    "HOME": str(self.folder),
                    "LANG": "C.UTF-8",
                    "LOCPATH": f"{self.prefix}/locales",
                    **variables,
                },
                start_new_session=True,
            )

    def run(self, program: str, *arguments: str, text: bytes = b"") -> bool:
        process = self.spawn(program, *arguments)
        process.communicate(text, timeout=START_SECONDS)
        return process.returncode == 0

    def must(self, program: str, *arguments: str, text: bytes = b"") -> None:
        if not self.run(program, *arguments, text=text):
            raise RuntimeError(f"{program} failed")

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def serve(self, process: subprocess.Popen[bytes], is_ready: Callable[[], bool] = lambda: True) -> None:
        (self.folder / "pid").write_text(str(process.pid))
        deadline = time.monotonic() + START_SECONDS
        while not (self.listens() and is_ready()):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("it did not come up")
            time.sleep(0.05)

    def sql_files(self) -> list[bytes]:
        places = [Path("/work", script) for script in self.scripts]
        files = [file for place in places for file in (sorted(place.glob("*.sql")) if place.is_dir() else [place])]
        return [file.read_bytes() for file in files if file.suffix == ".sql" and file.is_file()]


def postgres(service: Service, is_new: bool) -> None:
    if is_new:
        # As in the official image, only the Unix socket is trusted.
        method = "md5" if 0 < int(service.version or 0) < FIRST_WITH_SCRAM else "scram-sha-256"
        (service.folder / "password").write_text(service.password)
        auth = [f"--auth-host={method}", "--pwfile=password"] if service.needs_password else ["--auth-host=trust"]
        is_english = service.sorts_as_english and (service.prefix / "locales/en_US.utf8").exists()
        text_as = ["--encoding=UTF8", f"--locale={'en_US.utf8' if is_english else 'C.UTF-8'}"]
        service.must("initdb", "-N", "--auth-local=trust", *auth, *text_as, "-U", service.user, "-D", "data")
    # A step that was killed leaves it, with an id that another process may have now.
    (service.data / "postmaster.pid").unlink(missing_ok=True)
    login = ["-h", "/tmp", "-p", str(service.port), "-U", service.user]
    settings = ["-c", "fsync=off", "-c", "dynamic_shared_memory_type=mmap", "-k", "/tmp", "-p", str(service.port)]
    service.serve(service.spawn("postgres", "-D", "data", *settings), lambda: service.run("pg_isready", *login))
    database = service.database or service.user
    if is_new and database != "postgres":
        service.must("createdb", *login, "--", database)
    for text in service.sql_files() if is_new else []:
        service.run("psql", *login, "-d", database, text=text)


def time_zones(service: Service) -> bytes:
    """The SQL with which MySQL's image teaches it their names. It would misread conda-forge's shorter files."""
    command = [service.prefix / "bin/mysql_tzinfo_to_sql", Path("/usr/share/zoneinfo")]
    return subprocess.run(command, capture_output=True, check=False).stdout


def mysql(service: Service, is_new: bool) -> None:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"

    common = ["--no-defaults", f"--datadir={service.data}", "--innodb-use-native-aio=0", "--innodb-flush-method=nosync"]
    # Some of conda-forge's builds start with a character set that has no emoji.
    common.append("--character-set-server=utf8mb4")
    if service.has_old_logins:
        common += ["--loose-default-authentication-plugin=mysql_native_password", "--loose-mysql-native-password=ON"]
    if is_new:
        service.must("mysqld", *common, "--initialize-insecure")
    is_root = service.user in ("", "root")
    root_password = service.root_password or (service.password if is_root else "")
    statements = [f"ALTER USER root@localhost IDENTIFIED BY {quoted(root_password)}"]
    if service.database:
        statements.append("CREATE DATABASE IF NOT EXISTS `" + service.database.replace("`", "``") + "`")
    if not is_root:
        statements.append(f"CREATE USER IF NOT EXISTS {quoted(service.user)} IDENTIFIED BY {quoted(service.password)}")
        statements.append(f"GRANT ALL ON *.* TO {quoted(service.user)}")
    (service.folder / "start.sql").write_text("".join(f"{one};\n" for one in statements))
    # Where its client looks when it is given no host.
    path = "/tmp/mysql.sock" if service.port == MYSQL_PORT else f"/tmp/mysql-{service.port}.sock"
    settings = [f"--port={service.port}", f"--socket={path}", "--loose-mysqlx=0", "--skip-log-bin"]
    first = [f"--init-file={service.folder}/start.sql"] if is_new else []
    client = ["--no-defaults", "-h127.0.0.1", f"-P{service.port}", "-uroot", f"--password={root_password}"]
    service.serve(
        service.spawn("mysqld", *common, *settings, *first), lambda: service.run("mysqladmin", *client, "ping")
    )
    # As after an image's health check: some clients can log in only once the server has cached the password.
    if not is_root:
        service.run("mysqladmin", *client[:3], f"--user={service.user}", f"--password={service.password}", "ping")
    if is_new:
        service.run("mysql", *client, "--database=mysql", text=time_zones(service))
    for text in service.sql_files() if is_new else []:
        service.run("mysql", *client, f"--database={service.database or 'mysql'}", text=text)


def redis(service: Service, _is_new: bool) -> None:
    settings = ["--port", str(service.port), "--save", "3600 1", "--requirepass", service.password]
    service.serve(service.spawn(f"{service.server}-server", *settings))


def bson(fields: dict[str, str | list[dict[str, str]]]) -> bytes:
    """A document of texts, and of lists of documents of texts."""
    body = b""
    for name, value in fields.items():
        if isinstance(value, str):
            body += (
                b"\x02" + name.encode() + b"\0" + struct.pack("<i", len(value.encode()) + 1) + value.encode() + b"\0"
            )
        else:
            items = b"".join(b"\x03%d\0" % index + bson({**item}) for index, item in enumerate(value))
            body += b"\x04" + name.encode() + b"\0" + struct.pack("<i", len(items) + 5) + items + b"\0"
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def ask_mongo(service: Service, fields: dict[str, str | list[dict[str, str]]], database: str = "admin") -> bytes:
    """The package has no shell."""
    command = bson({**fields, "$db": database})
    with socket.create_connection(("127.0.0.1", service.port), timeout=START_SECONDS) as connection:
        connection.sendall(struct.pack("<iiiiIB", len(command) + 21, 1, 0, 2013, 0, 0) + command)
        return connection.recv(4096)


def add_mongo_user(service: Service) -> None:
    # A client may name either database to log in at.
    for database in {"admin", service.database or "admin"}:
        roles = [{"role": "root", "db": "admin"}]
        answer = ask_mongo(service, {"createUser": service.user, "pwd": service.password, "roles": roles}, database)
        if b"\x01ok\0" + struct.pack("<d", 1) not in answer:
            raise RuntimeError("it refused the user")


def leads_its_set(service: Service) -> bool:
    # Only the first time does this do anything.
    ask_mongo(service, {"replSetInitiate": ""})
    return b"\x08ismaster\0\x01" in ask_mongo(service, {"isMaster": ""})


def mongo(service: Service, is_new: bool) -> None:
    service.data.mkdir(exist_ok=True)
    settings = ["--dbpath", "data", "--port", str(service.port), "--nounixsocket", "--wiredTigerCacheSizeGB", "0.5"]
    if is_new and service.user and service.password:
        first = service.spawn("mongod", *settings)
        service.serve(first)
        add_mongo_user(service)
        first.terminate()
        first.wait(START_SECONDS)
    if service.replica_set:
        # It would wait for its clients to find another member before it stops.
        if not service.version.startswith(("3", "4")):
            settings.append("--setParameter=shutdownTimeoutMillisForSignaledShutdown=0")
        process = service.spawn("mongod", *settings, f"--replSet={service.replica_set}")
        service.serve(process, lambda: leads_its_set(service))
    else:
        service.serve(service.spawn("mongod", *settings, "--auth" if service.needs_password else "--noauth"))


def rabbitmq(service: Service, _is_new: bool) -> None:
    settings = {
        "listeners.tcp.default": str(service.port),
        "default_user": service.user,
        "default_pass": service.password or "guest",
        "default_vhost": service.database or "/",
    }
    (service.folder / "rabbitmq.conf").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    variables = {
        "RABBITMQ_CONFIG_FILE": f"{service.folder}/rabbitmq.conf",
        "RABBITMQ_MNESIA_BASE": str(service.data),
        "RABBITMQ_ENABLED_PLUGINS_FILE": f"{service.folder}/plugins",
        "RABBITMQ_LOG_BASE": f"{service.folder}/logs",
        "RABBITMQ_NODENAME": f"rabbit{service.port}@localhost",
        "RABBITMQ_DIST_PORT": str(20000 + service.port % 20000),
    }
    service.serve(service.spawn("../lib/rabbitmq/sbin/rabbitmq-server", **variables))


SERVERS = {"postgres": postgres, "mysql": mysql, "redis": redis, "valkey": redis, "mongo": mongo, "rabbitmq": rabbitmq}


def start(service: Service) -> bool:
    is_new = not service.folder.exists()
    service.folder.mkdir(parents=True, exist_ok=True)
    log = service.folder / "log"
    log.write_bytes(b"")
    try:
        SERVERS[service.server](service, is_new)
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        last = " ".join(log.read_text(errors="replace").split())[-500:]
        print(f"twinrun: the service `{service.host}` ({service.server}) does not start: {error}. {last}")
        return False
    return True


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def stop(service: Service) -> bool:
    with contextlib.suppress(OSError, ValueError):
        pid = int((service.folder / "pid").read_text())
        (service.folder / "pid").unlink()
        # On SIGTERM, PostgreSQL would wait for its clients.
        os.kill(pid, signal.SIGINT if service.server == "postgres" else signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS
        while is_running(pid) and time.monotonic() < deadline:
            time.sleep(0.02)
        os.killpg(pid, signal.SIGKILL)
    return True


if __name__ == "__main__":
    services = [Service(**fields) for fields in json.loads(os.environ["TWINRUN_SERVICES"])]
    # One that could not be had is named in the receipt.
    present = [service for service in services if service.prefix.exists()]
    with ThreadPoolExecutor() as pool:
        sys.exit(0 if all(pool.map(start if sys.argv[1] == "start" else stop, present)) else 1)
