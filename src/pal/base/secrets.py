"""What must not reach a model or a child process."""

import re

_SECRET_FILE = re.compile(
    r"""(^|/)(
        \.env(?!.*\.(example|sample|template|dist)$)(\.[^/]*|rc)? | [^/]+\.env
        | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.git-credentials | \.htpasswd
        | id_(rsa|dsa|ecdsa|ed25519) | [^/]+\.(pem|key|p12|pfx|jks|keystore|tfstate)
        | (credentials|secrets?)\.(json|ya?ml|toml) | \.aws/credentials | \.ssh/.+
    )$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_secret_file(path: str) -> bool:
    """Judged by its name, with forward slashes."""
    return _SECRET_FILE.search(path) is not None


def is_key_variable(name: str) -> bool:
    """Whether an environment variable holds a provider's key."""
    return "_API_KEY" in name.upper()
