"""Token Factory's own Python client against the local server. Run by sandboxd.test.js, which starts the server."""

import hashlib
import io
import os

import pytest
from contree_client import exceptions, models
from contree_client.http import ContreeClient

URL, TOKEN, DEBIAN = (os.environ[name] for name in ("SANDBOX_URL", "SANDBOX_TOKEN", "SANDBOX_BASE"))
OFFLINE = models.InstanceNetworking(enabled=False)


@pytest.fixture(scope="module")
def client():
    with ContreeClient(TOKEN, base_url=URL, project="tests") as opened:
        yield opened


def import_image(client, name, **options):
    return client.wait_operation(client.import_image(models.ImageImportRegistry(url=f"docker://{name}"), **options))


@pytest.fixture(scope="module")
def debian(client):
    imported = import_image(client, DEBIAN, tag="tests/debian:12")
    assert imported.status == "SUCCESS", imported.error
    return imported.result_image_uuid


def run(client, image, command, **options):
    options = {"shell": True, "timeout": 60, **options}
    return client.wait_operation(client.spawn_instance(command, image, **options).uuid)


def output(operation):
    assert operation.status == "SUCCESS", operation.error
    return operation.metadata.result.stdout.as_text()


def test_whoami(client):
    account = client.whoami()
    assert account.permissions["spawn"] is True
    assert account.limits["instance_max_concurrency"] == 3


def test_a_wrong_token_is_refused():
    with ContreeClient("wrong", base_url=URL, project="tests") as other, pytest.raises(exceptions.AuthenticationError):
        other.whoami()


def test_an_import_keeps_layers_and_env(client, debian):
    assert (
        output(run(client, debian, "cat /etc/second-layer; ls /etc/issue*; echo $FROM_IMAGE"))
        == "here\n/etc/issue\nyes\n"
    )
    assert "FROM_IMAGE" not in output(run(client, debian, "/usr/bin/env", shell=False))
    assert client.inspect_find_image_by_tag("tests/debian:12") == debian
    assert import_image(client, DEBIAN).result_image_uuid == debian
    assert import_image(client, "docker.io/library/debian:unknown").status == "FAILED"


def test_images_chain_and_fork(client, debian):
    first = run(client, debian, "mkdir -p /work/a; echo 1 > /work/a/file; rm /etc/issue").result_image_uuid
    second = run(client, first, "echo 2 >> /work/a/file").result_image_uuid
    assert client.inspect_image_download(first, "/work/a/file") == b"1\n"
    assert client.inspect_image_download(second, "/work/a/file") == b"1\n2\n"
    assert not client.check_image_file(second, "/etc/issue")
    # rename(2) itself: `mv` would fall back to copying.
    assert output(run(client, second, """perl -e 'print rename("/work/a", "/work/b") ? "renamed" : $!'""")) == "renamed"
    assert run(client, debian, "true").result_image_uuid == debian
    assert run(client, debian, "touch /a", disposable=True).result_image_uuid is None


def test_a_tag_moves(client, debian):
    for text in "ab":
        image = run(client, debian, f"echo {text} > /text").result_image_uuid
        assert client.update_image_tag(image, "tests/moving").tag == "tests/moving"
        assert output(run(client, "tag:tests/moving", "cat /text")) == f"{text}\n"
    with pytest.raises(exceptions.NotFoundError):
        client.inspect_find_image_by_tag("tests/unknown")


def test_files_stdin_env_and_cwd(client, debian):
    content = bytes(range(256)) * 1000
    stored = client.upload_file(io.BytesIO(content))
    assert client.get_file(hashlib.sha256(content).hexdigest()).uuid == stored.uuid
    ran = run(
        client,
        debian,
        "cat; stat -c '%u %a %s' /new/file",
        files={"/new/file": models.FileSpec(uuid=stored.uuid, uid=7, gid=7, mode="0640")},
        stdin=models.ClosableStreamRepr(value="aW4K", encoding="base64"),
        env={"KEPT": "1"},
        cwd="/made/up",
        preserve_env=True,
        preserve_cwd=True,
    )
    assert output(ran) == "in\n7 640 256000\n"
    assert client.inspect_image_download(ran.result_image_uuid, "/new/file") == content
    assert output(run(client, ran.result_image_uuid, "echo $KEPT $PWD")) == "1 /made/up\n"


def test_a_link_in_an_image_stays_in_the_image(client, debian):
    image = run(client, debian, f"ln -s {__file__} /link; mkfifo /pipe").result_image_uuid
    with pytest.raises(exceptions.NotFoundError):
        client.inspect_image_download(image, "/link")
    for path in ("/etc", "/pipe"):
        with pytest.raises(exceptions.UnprocessableEntityError):
            client.inspect_image_download(image, path)


def test_users_and_network(client, debian):
    command = "id -u; touch /etc/x 2>/dev/null || echo denied; grep -c : /proc/net/dev; grep CapEff /proc/self/status"
    seen = output(run(client, debian, command, uid=10001, gid=10001, networking=OFFLINE))
    assert seen.split() == ["10001", "denied", "1", "CapEff:", "0" * 16]


def test_success_says_only_that_the_sandbox_ran(client, debian):
    state = run(client, debian, "exit 3").metadata.result.state
    assert (state.exit_code, state.signal, state.timed_out) == (3, -1, False)
    hung = run(client, debian, "sleep 600 & sleep 600", timeout=1)
    state = hung.metadata.result.state
    assert (hung.status, state.exit_code, state.signal, state.timed_out) == ("SUCCESS", -1, 9, True)
    assert run(client, debian, "/no/such/program", shell=False).status == "FAILED"


def test_events_parse_as_their_own_types_and_resume(client, debian):
    spawned = client.spawn_instance(r"printf '\303\251abcdef'", debian, shell=True, timeout=60, truncate_output_at=4)
    events = list(client.follow_operation_events(spawned.uuid))
    kinds = ["Init", "Spawn", "Stream", "Truncated", "Exit", "Shutdown", "Completion"]
    assert [type(event.data) for event in events] == [getattr(models, f"EventData{kind}") for kind in kinds]
    assert (events[2].data.as_text(), events[3].data.bytes_dropped) == ("éab", 4)
    assert [event.id for event in client.iter_operation_events(spawned.uuid, last_event_id=0)] == [1, 2, 3, 4, 5, 6]
    assert [event.id for event in client.iter_operation_events(spawned.uuid, since=4)] == [5, 6]


def test_limit_listing_and_cancel(client, debian):
    running = [client.spawn_instance("sleep 600", debian, shell=True, timeout=600).uuid for _ in range(3)]
    with pytest.raises(exceptions.RateLimitError):
        client.spawn_instance("true", debian, shell=True)
    assert {one.uuid for one in client.list_operations(status="EXECUTING", kind="instance", since="10m")} == set(
        running
    )
    for uuid in running:
        client.cancel_operation(uuid)
        cancelled = client.wait_operation(uuid)
        assert (cancelled.status, cancelled.result_image_uuid) == ("CANCELLED", None)
    with pytest.raises(exceptions.ConflictError):
        client.cancel_operation(running[0])


@pytest.mark.parametrize(
    "options", [{"image": "tag:unknown"}, {"cwd": "relative"}, {"timeout": 10**6}, {"env": {"A=B": "c"}}]
)
def test_a_bad_spawn_is_refused(client, debian, options):
    with pytest.raises((exceptions.BadRequestError, ValueError)):
        client.spawn_instance(**{"command": "true", "image": debian, **options})
