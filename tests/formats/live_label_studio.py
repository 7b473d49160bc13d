"""A round of review in a real Label Studio, which is started on this machine in a folder of its own.

python -m tests.formats.live_label_studio PATH/TO/label-studio

Install Label Studio in an environment of its own, since it pins many packages. The script imports a queue, answers two
tasks through the API, exports them in each format, and gives them back as gold. It fails at the first difference.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import bayesseq
from tests.helpers import CROWD

TYPES = ("LOC", "ORG", "PER")
LABELS = "".join(f'<Label value="{name}"/>' for name in TYPES)
CHOICES = "".join(f'<Choice value="{name}"/>' for name in TYPES)
PLAIN = f'<View><Labels name="label" toName="text">{LABELS}</Labels><Text name="text" value="$text"/></View>'
TAXONOMY = (
    f'<View><Taxonomy name="kind" toName="body" labeling="true"><Choice value="Name">{CHOICES}</Choice></Taxonomy>'
    '<Text name="body" value="$sentence"/></View>'
)
OFFLINE = {"COLLECT_ANALYTICS": "0", "LATEST_VERSION_CHECK": "0", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


@contextmanager
def running(program, folder):
    """Gives a function that calls the API."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(20)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, body=None):
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            return opener.open(urllib.request.Request(f"http://127.0.0.1:{port}/api/{path}", data, headers)).read()
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{path}: {error.read().decode()}") from None

    account = ["--username", "reviewer@example.org", "--password", secrets.token_hex(12), "--user-token", token]
    place = ["--internal-host", "127.0.0.1", "--port", str(port), "--data-dir", str(folder)]
    command = [program, "start", "--no-browser", "--enable-legacy-api-token", *account, *place]
    settings = os.environ | OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    with open(folder / "log", "wb") as log, subprocess.Popen(command, env=settings, stdout=log, stderr=log) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    call("projects")
                    break
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(1)
            yield call
        finally:
            server.terminate()


def project_with(call, interface, tasks):
    project = json.loads(call("projects", {"title": "Review", "label_config": interface}))["id"]
    imported = json.loads(call(f"projects/{project}/import?return_task_ids=true", tasks))
    assert imported["prediction_count"] == sum(len(task.get("predictions", ())) for task in tasks), imported
    return project, [json.loads(call(f"tasks/{number}")) for number in imported["task_ids"]]


def exported(call, project, kind, folder):
    path = folder / f"{project}-{kind}.{'csv' if kind == 'CSV' else 'json'}"
    path.write_bytes(call(f"projects/{project}/export?exportType={kind}&download_all_tasks=true"))
    return path


def review(call, folder):
    """The first task keeps one of its suggestions, and the second none."""
    bayesseq.aggregate(CROWD).review.write(folder / "queue.json", to="label-studio")
    queue = [task for task in json.loads((folder / "queue.json").read_bytes()) if task["predictions"][0]["result"]][:10]
    project, tasks = project_with(call, PLAIN, queue)
    kept = tasks[0]["predictions"][0]["result"][:1]
    for task, result in zip(tasks, (kept, []), strict=False):
        call(f"tasks/{task['id']}/annotations", {"result": result})
    for kind in ("JSON", "JSON_MIN", "CSV"):
        consensus = bayesseq.aggregate(CROWD, gold=exported(call, project, kind, folder))
        reviewed = {r["id"]: [(s["text"], s["label"]) for s in r["spans"]] for r in consensus if r.get("reviewed")}
        value = kept[0]["value"]
        assert reviewed == {queue[0]["id"]: [(value["text"], *value["labels"])], queue[1]["id"]: []}
        print(f"{kind}: both answers came back as gold")


def taxonomy(call, folder):
    """What is written for a project's own names is accepted by it as predictions."""
    project, (task,) = project_with(call, TAXONOMY, [{"data": {"sentence": "Ana left Oslo"}}])
    value = {"start": 9, "end": 13, "text": "Oslo", "taxonomy": [["Name", "LOC"]]}
    region = {"type": "taxonomy", "from_name": "kind", "to_name": "body", "value": value}
    call(f"tasks/{task['id']}/annotations", {"result": [region]})
    for kind in ("JSON", "JSON_MIN", "CSV"):
        columns = {} if kind == "JSON" else {"to_name": "body"}
        written = bayesseq.convert(exported(call, project, kind, folder), to="label-studio", columns=columns)
        (back,) = project_with(call, TAXONOMY, written)[1][0]["predictions"][0]["result"]
        assert back.items() >= region.items(), back
        call("predictions", {"task": task["id"], "result": [back], "model_version": kind})
        print(f"{kind}: a taxonomy's span was accepted as a prediction")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, running(sys.argv[1], Path(name)) as api:
        review(api, Path(name))
        taxonomy(api, Path(name))
