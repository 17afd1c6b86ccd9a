"""Enough of the Hub, on loopback, for the real clients to upload and download."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import DatasetCard


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # Name to path to content.
        self.large_files = {}  # By their SHA-256.
        self.private = set()
        self.branches = {}  # (name, branch) to path to content, for all but main.
        self.authorized = []  # The paths that were asked for with a token.

    def files(self, name, revision="main"):
        """The files of a branch, or of the commit at a branch's tip."""
        branches = {"main": self.repositories[name]}
        branches |= {branch: x for (owner, branch), x in self.branches.items() if owner == name}
        return (branches | {commit_of(files): files for files in branches.values()})[revision]


def commit_of(files):
    return hashlib.sha1(b"".join(files.values())).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, name = unquote(urlsplit(self.path).path), r"([^/]+/[^/]+)"
        api = rf"/api/(?:models|datasets)/{name}"
        if "Authorization" in self.headers:
            self.server.authorized.append(path)
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: self.send({}),
            rf"{api}/preupload/[^/]+": self.preupload,
            rf"{api}/commit/([^/]+)": self.commit,
            rf"{api}/branch/([^/]+)": self.branch,
            rf"{api}/tree/([^/]+)/?(.*)": self.tree,
            rf"{api}/paths-info/([^/]+)": self.tree,
            rf"{api}(?:/revision/([^/]+))?": self.info,
            rf"/{name}\.git/info/lfs/objects/batch": self.large_batch,
            "/large/(.+)": self.large_upload,
            rf"(?:/datasets)?/{name}/resolve/([^/]+)/(.+)": self.download,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, path):
                try:
                    return route(*match.groups())
                except KeyError:
                    return self.send({}, 404, {"X-Error-Code": "RepoNotFound"})
        return self.send({}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def send(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def branch(self, name, branch):
        if branch != "main":
            self.server.branches.setdefault((name, branch), dict(self.server.files(name)))
        self.send({})

    def create(self):
        request = json.loads(self.body)
        name = f"{request['organization']}/{request['name']}"
        is_private = request.get("private") or request.get("visibility") == "private"
        if is_private and name not in self.server.repositories:
            self.server.private.add(name)
        self.server.repositories.setdefault(name, {})
        self.send({"url": f"{self.server.url}/{name}"})

    def preupload(self, name):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.send(
            {
                "files": [
                    {"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()
                ]
            }
        )

    def large_batch(self, name):
        objects = json.loads(self.body)["objects"]
        for large in objects:
            large["actions"] = {"upload": {"href": f"{self.server.url}/large/{large['oid']}"}}
        self.send({"transfer": "basic", "objects": objects})

    def large_upload(self, digest):
        self.server.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
        self.send({})

    def commit(self, name, branch):
        files = self.server.files(name, branch)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        revision = commit_of(files)
        self.send(
            {"commitOid": revision, "commitUrl": f"{self.server.url}/{name}/commit/{revision}"}
        )

    def info(self, name, revision):
        files = self.server.files(name, revision or "main")
        card = DatasetCard(files.get("README.md", b"---\n{}\n---\n").decode()).data.to_dict()
        siblings = [{"rfilename": path} for path in files]
        known = {"id": name, "sha": commit_of(files), "private": name in self.server.private}
        self.send(known | {"siblings": siblings, "cardData": card})

    def tree(self, name, revision, folder=""):
        entries = [
            {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for path, data in self.server.files(name, revision).items()
            if path.startswith(folder)
        ]
        self.send(entries) if entries else self.send({}, 404, {"X-Error-Code": "EntryNotFound"})

    def download(self, name, revision, path):
        files = self.server.files(name, revision)
        headers = {"X-Repo-Commit": commit_of(files)}
        data = files.get(path)
        if data is None:
            return self.send({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        return self.send(data, 200, headers | {"ETag": f'"{hashlib.sha1(data).hexdigest()}"'})
