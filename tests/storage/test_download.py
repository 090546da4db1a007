import datetime
import gzip
import hashlib
import ipaddress
import random
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from storage.loopback import Reply, files_holding, serving
from werflow.common.errors import WerflowError
from werflow.remote.storage import fetch
from werflow.remote.storage.retry import ATTEMPTS

DATA = random.Random(0).randbytes(50_000)
OTHER = random.Random(1).randbytes(50_000)
SHA = hashlib.sha256(DATA).hexdigest()


class Site:
    """Serves `data`. Each fault is used once: a reply, a number of bytes to cut at, or None."""

    def __init__(self):
        self.data, self.tagged, self.ranges = DATA, True, True
        self.faults, self.starts, self.logins = [], [], []

    def __call__(self, request):
        fault = self.faults.pop(0) if self.faults else len(self.data)
        if not isinstance(fault, int):
            return fault
        tag = f'"{hashlib.sha256(self.data).hexdigest()}"'
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        if not self.ranges or request.headers.get("If-Range", tag) != tag:
            start = 0
        self.starts.append(start)
        self.logins.append(request.headers.get("Authorization"))
        headers = {"ETag": tag} if self.tagged else {}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(self.data) - 1}/{len(self.data)}"
        return Reply(206 if start else 200, self.data[start:], headers, cut_at=fault)


@pytest.fixture
def site():
    site = Site()
    with serving(site) as base:
        site.url = f"{base}/corpus.tar"
        yield site


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out" / "corpus.tar"


def interrupt(site, target, sha256=None):
    site.faults = [20_000] + [Reply(503)] * ATTEMPTS
    with pytest.raises(WerflowError, match=r"503.*what has arrived is kept"):
        fetch(site.url, target, sha256)
    assert not target.exists()
    site.faults = []


def test_throttling_server_errors_and_hang_ups_are_waited_out(site, target, waits):
    site.faults = [Reply(429, headers={"Retry-After": 17}), Reply(500), Reply(503), None]
    fetch(site.url, target, SHA)
    assert target.read_bytes() == DATA
    assert waits[0] == 17
    for wait, longest in zip(waits[1:], (2, 4, 8), strict=True):
        assert longest / 2 <= wait <= longest


def test_a_wait_of_hours_is_not_sat_out(site, target, waits):
    site.faults = [Reply(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})]
    with pytest.raises(WerflowError, match="429"):
        fetch(site.url, target)
    assert waits == []


def test_any_number_of_cuts_is_survived_while_bytes_arrive(site, target, monkeypatch):
    monkeypatch.setattr("werflow.remote.storage.partial.REPORT_EVERY", 0)
    site.faults, lines = [4000] * 12, []
    fetch(site.url, target, SHA, lines.append)
    assert target.read_bytes() == DATA
    assert site.starts == list(range(0, 50_000, 4000))
    assert f"{site.url}: 0.0 of 0.1 MB" in lines


def test_a_later_run_resumes(site, target):
    interrupt(site, target)
    fetch(site.url, target)
    assert (target.read_bytes(), site.starts) == (DATA, [0, 20_000])


@pytest.mark.parametrize("tagged", [True, False])
def test_halves_of_two_versions_are_never_joined(site, target, tagged):
    site.tagged = tagged
    interrupt(site, target)
    site.data = OTHER
    fetch(site.url, target)
    assert target.read_bytes() == OTHER


def test_a_bad_first_half_is_fetched_again(site, target):
    site.tagged, site.data = False, OTHER
    interrupt(site, target, SHA)
    site.data = DATA
    fetch(site.url, target, SHA)
    assert (target.read_bytes(), site.starts) == (DATA, [0, 20_000, 0])


@pytest.mark.parametrize(
    "misfit", [Reply(416), Reply(206, DATA[5:], {"Content-Range": "bytes 5-49999/50000"})]
)
def test_a_range_that_does_not_fit_restarts(site, target, misfit):
    site.faults = [20_000, misfit]
    fetch(site.url, target)
    assert (target.read_bytes(), site.starts) == (DATA, [0, 0])


def test_a_server_without_ranges_that_always_cuts_is_given_up(site, target):
    site.ranges, site.faults = False, [20_000] * (ATTEMPTS + 1)
    with pytest.raises(WerflowError, match="connection"):
        fetch(site.url, target)
    fetch(site.url, target)
    assert target.read_bytes() == DATA


def test_a_wrong_checksum_keeps_the_old_target_and_caches_nothing(site, target):
    target.parent.mkdir()
    target.write_text("old")
    site.data = OTHER
    with pytest.raises(WerflowError, match=f"is {hashlib.sha256(OTHER).hexdigest()}, not {SHA}"):
        fetch(site.url, target, SHA)
    assert target.read_text() == "old"
    site.data = DATA
    fetch(site.url, target, SHA.upper())
    assert (target.read_bytes(), site.starts) == (DATA, [0, 0])


def test_with_a_checksum_projects_share_one_download(site, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: fetch(f"{site.url}?{name}", tmp_path / name, SHA), "abc"))
    assert [(tmp_path / name).read_bytes() for name in "abc"] == [DATA] * 3
    assert site.starts == [0]


def test_editing_a_target_does_not_poison_the_cache(site, target, tmp_path):
    fetch(site.url, target, SHA)
    target.write_bytes(OTHER)
    fetch(site.url, tmp_path / "again", SHA)
    assert (tmp_path / "again").read_bytes() == DATA


def test_without_a_checksum_the_server_is_asked_whether_the_file_changed(site, target):
    fetch(site.url, target)
    for fault in (0, Reply(503)):  # headers alone must do; so must no answer
        site.faults, lines = [fault], []
        fetch(site.url, target, None, lines.append)
        assert f"{site.url}: taken from the cache" in lines
    site.data = OTHER
    fetch(site.url, target)
    assert target.read_bytes() == OTHER


def test_redirects_are_followed_and_a_gzip_file_stays_gzipped(site, target):
    packed = gzip.compress(DATA)
    site.faults = [
        Reply(302, headers={"Location": "/mirror"}),
        Reply(200, packed, {"Content-Encoding": "gzip"}),
    ]
    fetch(site.url, target)
    assert target.read_bytes() == packed


def test_a_login_is_used_but_neither_shown_nor_stored(site, target, tmp_path):
    url, lines = site.url.replace("://", "://me:hunter2@") + "?token=hunter2", []
    site.faults = [None, Reply(404)]
    with pytest.raises(WerflowError, match=r"404.*Check the URL") as caught:
        fetch(url, target, None, lines.append)
    fetch(url, target, None, lines.append)
    assert site.logins == ["Basic bWU6aHVudGVyMg=="]
    assert "hunter2" not in str([caught.value, *lines])
    assert files_holding("hunter2", tmp_path) == []


def test_file_urls_are_copied_and_checked(tmp_path, target):
    source = tmp_path / "my corpus.tar"
    source.write_bytes(DATA)
    with pytest.raises(WerflowError, match="its sha256 is"):
        fetch(source.as_uri(), target, "0" * 64)
    fetch(source.as_uri(), target, SHA)
    assert target.read_bytes() == source.read_bytes() == DATA
    assert not target.samefile(source)


@pytest.mark.parametrize(
    ("url", "sha256", "complaint"),
    [
        ("corpus.tar", None, "must start with https://"),
        ("file://data/corpus.tar", None, "absolute path"),
        ("file:///no/such.tar", None, "no such file"),
        ("file:///no/such.tar", "abc", "64 hexadecimal"),
        ("https://", None, "Check the URL"),
    ],
)
def test_bad_requests_are_explained(target, url, sha256, complaint):
    with pytest.raises(WerflowError, match=complaint):
        fetch(url, target, sha256)


def self_signed(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_https_needs_a_trusted_certificate(tmp_path, target, monkeypatch, waits):
    site = Site()
    with serving(site, self_signed(tmp_path / "test.pem")) as url:
        with pytest.raises(WerflowError, match="certificate is not trusted"):
            fetch(url, target)
        assert waits == []
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "test.pem"))
        site.faults = [20_000]
        fetch(url, target)
    assert (target.read_bytes(), site.starts) == (DATA, [0, 20_000])
