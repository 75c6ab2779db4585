"""SASL and TLS, by Java's settings, against a real broker."""

import subprocess

import pytest
from kafka_server import KafkaServer, unique
from postgres_server import free_port
from weir_server import ROOT

STORE_PASSWORD = "store-s3cret"
PASSWORD = 'user s3cret";'
JAAS_PASSWORD = PASSWORD.replace('"', '\\"')
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule"
PROTOCOLS = ["SASL_PLAINTEXT", "SASL_SSL", "SSL"]

MAKE_STORES = f"""
    key="-newkey rsa:2048 -nodes -days 2"
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
    for who in broker client; do
        openssl req -x509 $key -subj /CN=$who -addext subjectAltName=DNS:localhost \
            -addext basicConstraints=CA:false -CA ca.pem -CAkey ca.key \
            -keyout $who.key -out $who.crt
        cat $who.key $who.crt > $who.pem
    done
    openssl pkcs12 -export -in client.pem -out client.p12 -passout pass:{STORE_PASSWORD}
    for type in PKCS12 JKS; do
        keytool -importcert -noprompt -file ca.pem -storetype $type -keystore trust.$type \
            -storepass {STORE_PASSWORD}
    done
"""


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stores")
    subprocess.run(["sh", "-ec", MAKE_STORES], cwd=directory, check=True, capture_output=True)
    return directory


def add_scram_user(broker):
    classpath = subprocess.check_output([ROOT / "tests/peers/run", "classpath"], text=True)
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath.strip()]
    command += ["kafka.admin.ConfigCommand", "--bootstrap-server", broker.address, "--alter"]
    command += ["--user", "app", "--add-config", f"SCRAM-SHA-512=[password={PASSWORD}]"]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture(scope="module")
def addresses(stores):
    """A broker's address for each protocol. Its certificate names localhost, not 127.0.0.1."""
    ports = {protocol: free_port() for protocol in ["PLAINTEXT", *PROTOCOLS]}
    listeners = ",".join(f"{protocol}://localhost:{port}" for protocol, port in ports.items())
    listeners = listeners.replace("PLAINTEXT://localhost", "PLAINTEXT://127.0.0.1")
    users = f'{PLAIN} required user_app="{JAAS_PASSWORD}";'.replace("\\", "\\\\")
    settings = {
        "listeners": listeners + ",CONTROLLER://127.0.0.1:{controller_port}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{protocol}:{protocol}" for protocol in ports)]
        ),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": stores / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": stores / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
    }
    for listener in ("listener.name.sasl_plaintext", "listener.name.sasl_ssl"):
        settings[f"{listener}.plain.sasl.jaas.config"] = users
        settings[f"{listener}.scram-sha-512.sasl.jaas.config"] = f"{SCRAM} required;"
    with KafkaServer(settings, ports["PLAINTEXT"]) as broker:
        add_scram_user(broker)
        yield {protocol: f"localhost:{port}" for protocol, port in ports.items()}


def login(mechanism, password=JAAS_PASSWORD):
    module = PLAIN if mechanism == "PLAIN" else SCRAM
    jaas = f'{module} required\n  username = app password="{password}";'
    return {"sasl.mechanism": mechanism, "sasl.jaas.config": jaas}


def on(addresses, protocol):
    address = addresses[protocol]
    return {"bootstrap.servers": address, "security.protocol": protocol, "group.id": unique("weir")}


def use(weir):
    path = f"/v1/topics/{unique('secure')}"
    weir.api.request("PUT", path, {}).checked()
    weir.api.post(f"{path}/records", {"records": [{"value": 1}]}).checked()
    assert weir.api.get(f"{path}/records").checked()["records"][0]["value"] == 1
    weir.stop()
    assert "s3cret" not in weir.log()


@pytest.mark.thorough
def test_every_client_gets_in_or_is_told_why_not(make_weir, addresses, stores, monkeypatch):
    """It is one test so that one broker serves it."""
    pem_trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": stores / "ca.pem"}
    p12_trust = {
        "ssl.truststore.location": stores / "trust.PKCS12",
        "ssl.truststore.password": STORE_PASSWORD,
    }
    p12_key = {
        "ssl.keystore.location": stores / "client.p12",
        "ssl.keystore.password": STORE_PASSWORD,
    }
    # As a properties file gives them, with no line breaks.
    inline = {
        "ssl.truststore.certificates": (stores / "ca.pem").read_text().replace("\n", " "),
        "ssl.keystore.key": (stores / "client.key").read_text().replace("\n", " "),
        "ssl.keystore.certificate.chain": (stores / "client.crt").read_text().replace("\n", ""),
    }
    by_number = {"bootstrap.servers": addresses["SASL_SSL"].replace("localhost", "127.0.0.1")}
    any_name = {"ssl.endpoint.identification.algorithm": ""}

    for settings in [
        on(addresses, "SASL_PLAINTEXT") | login("PLAIN"),
        on(addresses, "SASL_SSL") | login("PLAIN") | pem_trust | by_number | any_name,
        on(addresses, "SSL") | pem_trust | p12_key,
        on(addresses, "SSL") | p12_trust | {"ssl.keystore.location": stores / "client.pem"},
        on(addresses, "SSL") | inline,
    ]:
        use(make_weir(settings))
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(ROOT / "build/librdkafka"))
        use(make_weir(on(addresses, "SASL_SSL") | login("SCRAM-SHA-512") | p12_trust))

    secure = on(addresses, "SASL_SSL") | login("PLAIN")
    for settings, words in [
        (on(addresses, "SASL_PLAINTEXT") | login("SCRAM-SHA-512", "wrong-s3cret"), "credentials"),
        (secure, "certificate verify failed"),
        (secure | pem_trust | by_number, "certificate verify failed"),
        (secure | p12_trust | {"ssl.truststore.password": "no-s3cret"}, "store's password"),
        (secure | {"ssl.truststore.location": stores / "trust.JKS"}, "keytool -importkeystore"),
        (on(addresses, "SSL") | pem_trust, "SSL alert"),
    ]:
        with pytest.raises(RuntimeError, match="exited with status 1") as caught:
            make_weir(settings)
        assert words in str(caught.value)
        assert "s3cret" not in str(caught.value)
