"""Every dummy is put together here, so that no scanner takes this file for a leak."""

import base64
import json
import random
import textwrap

import pytest

from pal.base.key_shapes import find_secrets

TAIL = "q7Rw2LmZ" + "x9Kd4TbV" + "n8Hs3JcY" + "p5Gf6WaE"
WORD = "hunter" + "2"
AWS_SECRET = "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"
PLACEHOLDER = "[secret:1a2b3c4d5e]"
PREFIXES = ["", "+", "-", " ", "src/app.py:12:", "conf/my app.yml:7:    "]


def found(text):
    secrets = find_secrets(text)
    masked = text
    for secret in reversed(secrets):
        masked = masked[: secret.start] + PLACEHOLDER + masked[secret.end :]
    assert find_secrets(masked) == []
    return [text[secret.start : secret.end] for secret in secrets]


def key_file(label="RSA PRIVATE KEY", width=64, seed=1):
    body = textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(1190)).decode(), width)
    return [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("sk-" + "test-abcdefghijklmnop1234", "OpenAI key"),
        ("sk-" + "proj-" + TAIL, "OpenAI key"),
        ("sk-" + "ant-api03-" + TAIL, "Anthropic key"),
        ("AIza" + TAIL, "Google key"),
        ("AKIA" + "IOSFODNN7EXAMPLE", "AWS key id"),
        ("ghp" + "_" + TAIL, "GitHub token"),
        ("github" + "_pat_11A_" + TAIL, "GitHub token"),
        ("glpat" + "-" + TAIL, "GitLab token"),
        ("xoxb" + "-1234-5678-" + TAIL, "Slack token"),
        ("sk_" + "live_" + TAIL, "Stripe key"),
        ("gsk" + "_" + TAIL, "Groq key"),
        ("hf" + "_" + "qRwLmZxKdTbVnHsJcYpGfWaE", "Hugging Face token"),
        ("npm" + "_" + TAIL, "npm token"),
        ("pypi" + "-AgEI" + TAIL, "PyPI token"),
        ("SG" + "." + TAIL + "." + TAIL, "SendGrid key"),
        ("123456789" + ":AA" + TAIL, "Telegram token"),
        ("eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIxIn0." + TAIL, "JSON web token"),
    ],
)
def test_a_known_format_is_found_wherever_it_stands(key, kind):
    for place in ["@", "-@", "İ 密钥@。", "Why does @. fail?", 'api_key = "@"', '"a\\n@\\n"', "\x1b[31m@\x1b[0m"]:
        text = place.replace("@", key)

        assert found(text) == [key]
        assert find_secrets(text)[0].kind == kind


@pytest.mark.parametrize(
    ("place", "value"),
    [
        *[
            (place, WORD)
            for place in [
                'password = "§"',
                "dbPassword := `§`",
                'PASSWORD: Final[str] = "§"',
                'const API_TOKEN: &str = "§";',
                'var password string = "§"',
                'char passwd[] = "§";',
                "'client_secret' => '§',",
                'config["SECRET_KEY"] = b"§"',
                'connect(user="a", password="§")',
                'if password == "§":',
                'os.getenv("DB_PASSWORD", "§")',
                '{"user":"a","password":"§"}',
                '{"out": "x\\npassword = \\"§\\"\\n"}',
                '{"out": "A=1\\nDB_PASS=§\\nB=2"}',
                "  password: §  # staging",
                "password = §",
                "spring.datasource.password=§",
                "PGPASSWORD=§ psql",
                "export DB_PASSWORD_2=§",
                "ENV DB_PASSWORD §",
                "${DB_PASSWORD:-§}",
                "mysql --password §",
                "Server=db;Password=§;Port=1",
                "<password>§</password>",
                "/login?password=§&next=1",
                "my password is §.",
                'password = "§',
                "postgres://admin:§@db:5432/shop",
                "redis://:§@cache",
                "curl -s -u admin:§ example.org",
                "-H 'Authorization: Bearer §'",
            ]
        ],
        ("amqp://me:§@host", "p@ss!" + "w0rd"),
        ("POSTGRES_PASSWORD: §", "sword" + "fish"),
        ("JWT_SECRET=§", "super_secret_" + "value"),
        ("password: §", "S3cr3t!" + "Pa$$"),
        ("DB_PASSWORD=§", "k9(Xp" + "#2,vQ;z"),
        ("password: §", "Sw0rd" + "Password1"),
        ('passphrase = "§"', "correct horse " + "battery staple"),
        ('token = "§"', TAIL),
        ("X-Api-Key: §", TAIL),
        ("MAPS_KEY=§", TAIL),
        ("aws_secret_access_key = §", AWS_SECRET),
        ("aws configure set x §", AWS_SECRET),
        ("use § for the bucket", AWS_SECRET),
        ('{"Authorization": "Basic §"}', "dXNlcjpw" + "YXNzMQ=="),
        ("send Bearer § along", TAIL),
        ("https://hooks.slack.com/" + "services/§", "T0123/B0456/" + TAIL),
        ("https://hooks.slack.com/" + "services/§", "T00000000/B00000000/" + "X" * 24),
    ],
)
def test_a_value_is_found_by_what_stands_before_it(place, value):
    for prefix in PREFIXES:
        assert found(prefix + place.replace("§", value)) == [value]


@pytest.mark.parametrize(
    "line",
    [
        'password = os.environ["DB_PASSWORD"]',
        "password: ${DB_PASSWORD}",
        "PASSWORD=$DB_PASSWORD",
        "TOKEN=$(cat file1234)",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        'password = f"{prefix}123"',
        "password = get_password(user1)",
        "password = hashed",
        "password = form.password2",
        "connect(password=password, token=token2)",
        "    password=entered,",
        "Password: conf.Pass,",
        "password: string",
        "password: SecretStr",
        "secret: Uint8Array",
        "api_key: Optional[str] = None",
        "password: the password of the user",
        'api_key = "<your-key>"',
        "API_KEY=your_api_key_here",
        "sk-" + "x" * 30,
        'token_type = "abc12345def"',
        "max_tokens = 100000",
        'token = "IDENTIFIER"',
        'eos_token = "<|endoftext|>"',
        'ACCESS_TOKEN = "access_token"',
        'apiKey: "OPENAI_API_KEY"',
        '"password": "Password"',
        'ERR_PASSWORD = "too short"',
        'print("password:", a, "b")',
        'url = "password=" + quote(a) + "&b"',
        '("PASSWORD", "hostname", "port")',
        'private_key = "certs/server.pem"',
        "PWD=/home/me/project1234",
        "--- PASS: TestOpen1234 (0.00s)",
        "commit " + "3f786850e387550fdab8" * 2,
        "sha256:" + "3f786850e387550f" * 4,
        'key = "123e4567-e89b-12d3-a456-426614174000"',
        '"integrity": "sha384-' + TAIL * 2 + '"',
        "github.com/aws/sdk v1.2.3 h1:" + TAIL + "abcdefghijk=",
        "task-abcdefghijklmnop1234 sk-fading-circle-large npm_config_registry hf_hub_download",
        "http://localhost:8080/a@b https://user:password@host git@example.org:a/b",
        "Bearer authentication needs a token",
        '"Authorization": f"Bearer {token}"',
        'if "-----BEGIN PRIVATE' + ' KEY-----" in text:\n    raiseNotImplementedHere',
        f"password = {PLACEHOLDER} token: '{PLACEHOLDER}' a://b:{PLACEHOLDER}@c",
    ],
)
def test_ordinary_text_is_left_alone(line):
    for prefix in PREFIXES:
        assert found(prefix + line) == []


@pytest.mark.parametrize(("label", "width"), [("RSA PRIVATE KEY", 64), ("OPENSSH PRIVATE KEY", 70)])
@pytest.mark.parametrize("seed", range(10))
def test_each_line_of_a_private_key_is_found(label, width, seed):
    lines = key_file(label, width, seed)
    body = lines[1:-1]

    for prefix in PREFIXES:
        assert found("".join(f"{prefix}{line}\n" for line in lines)) == body
        assert found("\r\n".join(prefix + line for line in lines[5:])) == body[4:]
        assert [found(prefix + line) for line in body[:-1]] == [[line] for line in body[:-1]]
    assert found("".join(f'  "{line}\\n" +\n' for line in lines)) == body
    as_json = json.dumps({"private_key": "\n".join(lines) + "\n", "id": "a"})
    assert found(as_json) == found(json.dumps(as_json)) == body
    assert found(" ".join(lines)) == [" ".join(body)]
    assert found("\n".join(body[:3])[20:-20]) == [body[0][20:], body[1], body[2][:-20]]


def test_any_mixture_gives_spans_that_are_sorted_apart_and_on_one_line():
    parts = ["password", "TOKEN", "=", ": ", '"', "'", "\\", "\\n", "\n", "\r", " ", "://", "@", "sk-", "+", "İ", ","]
    parts += [TAIL, WORD, "Bearer ", "aws", "\ud800", "(", ")", *key_file()[:2], key_file()[-1]]
    chance = random.Random(0)

    for _ in range(5000):
        text, end = "".join(chance.choices(parts, k=chance.randint(0, 12))), 0
        for secret in find_secrets(text):
            assert end <= secret.start < secret.end <= len(text)
            assert not set("\r\n") & set(text[secret.start : secret.end])
            end = secret.end


@pytest.mark.parametrize(
    "form",
    [
        'API_TOKEN = (\n    "{}"\n)',
        '- name: DB_PASSWORD\n  value: "{}"',
        '<add key="ApiKey" value="{}"/>',
        "CREATE USER a WITH PASSWORD '{}';",
        "root:{}@tcp(127.0.0.1:3306)/shop",
        "mysql -uroot -p{} shop",
        'get(url, auth=("admin", "{}"))',
    ],
)
def test_a_secret_that_stands_apart_from_its_name(form):
    assert found(form.format(TAIL[:14])) == [TAIL[:14]]
    assert found(form.format("$PASSWORD")) == []
