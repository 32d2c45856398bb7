"""Loopback servers for the tests: one for plain files, and one that speaks the HTTP API of the Hub."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.drops = 0  # How many of the next file bodies are cut off halfway.
        self.failures = 0  # How many of the next requests are answered with 503.
        self.has_ranges = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def count(self, method, part):
        return sum(method == seen and part in path for seen, path in self.requests)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def handle_any(self):
        self.server.requests.append((self.command, self.path))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.failures:
            self.server.failures -= 1
            return self.send(503)
        self.route(urlsplit(self.path).path, parse_qs(urlsplit(self.path).query))

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def send(self, status, content=b"", headers=None, cut=False):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if cut else content)

    def send_file(self, content, headers):
        status = 200
        if self.server.has_ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            start, last = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
            headers = {**headers, "Content-Range": f"bytes {start}-{last}/{len(content)}"}
            status, content = 206, content[start : last + 1]
        cut = self.command == "GET" and self.server.drops > 0
        self.server.drops -= cut
        self.send(status, content, headers, cut)


class FileServer(Server):
    def __init__(self):
        self.files = {}
        self.has_etags = True
        self.query = ""  # If set, a request with any other query is refused.
        super().__init__(FileHandler)


class FileHandler(Handler):
    def route(self, path, query):
        if urlsplit(self.path).query != self.server.query:
            return self.send(403)
        content = self.server.files.get(path[1:])
        if content is None:
            return self.send(404)
        self.send_file(content, {"ETag": f'"{sha1(content)}"'} if self.server.has_etags else {})


def sha1(content):
    return hashlib.sha1(content).hexdigest()


@dataclass
class Repository:
    private: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    def commit(self, files, ref="main"):
        commit = sha1(repr((id(self), len(self.commits), files)).encode())
        self.commits[commit], self.refs[ref] = files, commit
        return commit

    @property
    def files(self):
        return self.commits[self.refs["main"]]


class Hub(Server):
    token = "hf_loopbackTestTokenOnly"

    def __init__(self):
        self.repositories = {}
        self.blobs = {}
        self.before_commit = None
        super().__init__(HubHandler)

    def publish(self, repo_id, files, private=False, ref="main"):
        repository = self.repositories.setdefault(repo_id, Repository(private))
        return repository.commit({k: v.encode() if isinstance(v, str) else v for k, v in files.items()}, ref)


class HubHandler(Handler):
    def route(self, path, query):
        hub = self.server
        self.query = query
        self.known = self.headers.get("Authorization") == f"Bearer {hub.token}"
        if path == "/api/validate-yaml":
            return self.send(200, {"errors": [], "warnings": []})
        if path == "/api/whoami-v2":
            return self.send(200, {"name": "me"})
        if path.startswith("/blobs/"):
            hub.blobs[path.rpartition("/")[2]] = self.body
            return self.send(200)
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        match = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path)
        self.repo_id, action, revision, name = match.groups() if match else (None,) * 4
        self.repository = hub.repositories.get(self.repo_id)
        if self.repository is None or (self.repository.private and not self.known):
            return self.refuse("RepoNotFound")
        if action == "info":
            return self.offer_uploads(json.loads(self.body)["objects"])
        self.revision = unquote(revision or "main")
        if action == "branch":
            self.repository.refs.setdefault(self.revision, self.repository.refs["main"])
            return self.send(200, {})
        self.commit = self.repository.refs.get(self.revision, self.revision)
        if self.commit not in self.repository.commits:
            return self.refuse("RevisionNotFound")
        self.files = self.repository.commits[self.commit]
        getattr(self, "on_" + (action or "revision").replace("-", "_"))(unquote(name or ""))

    def refuse(self, code):
        self.send(404, {"error": code}, {"X-Error-Code": code, "X-Repo-Commit": getattr(self, "commit", "")})

    def create(self, request):
        if not self.known:
            return self.send(401, {"error": "Invalid credentials"})
        repo_id = f"{request.get('organization') or 'me'}/{request['name']}"
        exists = repo_id in self.server.repositories
        if not exists:
            private = bool(request.get("private") or request.get("visibility") == "private")
            self.server.publish(repo_id, {".gitattributes": ""}, private)
        self.send(409 if exists else 200, {"url": f"{self.server.url}/datasets/{repo_id}"})

    def on_revision(self, _):
        siblings = [{"rfilename": name} for name in self.files]
        self.send(
            200, {"id": self.repo_id, "sha": self.commit, "private": self.repository.private, "siblings": siblings}
        )

    def entries(self):
        folders = {name[: cut.start()] for name in self.files for cut in re.finditer("/", name)}
        return [{"type": "directory", "path": name, "oid": sha1(name.encode())} for name in sorted(folders)] + [
            {"type": "file", "path": name, "oid": sha1(content), "size": len(content)}
            for name, content in self.files.items()
        ]

    def on_tree(self, folder):
        prefix = f"{folder}/" if folder else ""
        inside = [entry for entry in self.entries() if entry["path"].startswith(prefix)]
        if folder and not inside:
            return self.refuse("EntryNotFound")
        deep = self.query.get("recursive", [""])[0].lower() == "true"
        self.send(200, [entry for entry in inside if deep or "/" not in entry["path"][len(prefix) :]])

    def on_paths_info(self, _):
        paths = parse_qs(self.body.decode()).get("paths", [])
        self.send(200, [entry for entry in self.entries() if entry["path"] in paths])

    def on_resolve(self, name):
        if name not in self.files:
            return self.refuse("EntryNotFound")
        self.send_file(self.files[name], {"ETag": f'"{sha1(self.files[name])}"', "X-Repo-Commit": self.commit})

    def on_preupload(self, _):
        modes = [
            {"path": path, "uploadMode": "lfs" if path.endswith(".parquet") else "regular", "shouldIgnore": False}
            for path in (file["path"] for file in json.loads(self.body)["files"])
        ]
        self.send(200, {"files": modes})

    def offer_uploads(self, objects):
        offers = [
            {**item, "actions": {"upload": {"href": f"{self.server.url}/blobs/{item['oid']}"}}} for item in objects
        ]
        self.send(200, {"transfer": "basic", "objects": offers})

    def on_commit(self, _):
        if not self.known:
            return self.send(403, {"error": "Forbidden"})
        if interruption := self.server.before_commit:
            self.server.before_commit = None
            interruption()
        head = self.repository.refs[self.revision]
        files = dict(self.repository.commits[head])
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit", head) != head:
                return self.send(412, {"error": "A commit has happened since. Please refresh and try again."})
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif key == "deletedFile":
                del files[value["path"]]
        is_request = "create_pr" in self.query
        commit = self.repository.commit(files, "refs/pr/1" if is_request else self.revision)
        page = f"{self.server.url}/datasets/{self.repo_id}"
        extra = {"pullRequestUrl": f"{page}/discussions/1"} if is_request else {}
        self.send(200, {"commitUrl": f"{page}/commit/{commit}", "commitOid": commit, **extra})
