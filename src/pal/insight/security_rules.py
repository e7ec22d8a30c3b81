"""The security rules. Each is a risk, with the ways in which each language spells it."""

import re
from functools import lru_cache, partial

from pal.base.problems import Severity
from pal.index.blanking import OPEN
from pal.insight.security_sites import Rule, Site
from pal.insight.security_sql import is_built_sql


def _risk(name: str, severity: Severity, message: str) -> partial[Rule]:
    return partial(Rule, name, severity, message)


_eval = _risk("eval", "high", "Running a string as code lets its source run anything; parse it as data instead.")
_shell = _risk(
    "shell-injection",
    "high",
    "A value in a shell command can run other commands; pass an argument list, with no shell.",
)
_sql = _risk("sql-injection", "high", "A value formatted into SQL can change the query; pass it as a parameter.")
_load = _risk(
    "unsafe-deserialization", "high", "This loader can run code from its input; use JSON or the safe loader instead."
)
_tls = _risk(
    "tls-verification-off",
    "high",
    "An unverified peer can be impersonated; keep verification on and trust its key or CA.",
)
_hash = _risk("weak-password-hash", "high", "A fast hash makes passwords easy to crack; use argon2, scrypt or bcrypt.")
_random = _risk("weak-random", "medium", "This generator is predictable; make secrets with a cryptographic one.")
_html = _risk("html-injection", "medium", "Unescaped HTML can run scripts in the page; insert text, or sanitize it.")
_template = _risk("template-injection", "high", "A value in a template's source can run code; pass it as a variable.")
_debug = _risk("debug-mode", "medium", "Debug mode exposes internals to visitors; turn it on from the environment.")
_jwt = _risk("jwt-unverified", "high", "Anyone can forge a token that is not verified; check its signature.")
_mode = _risk("world-writable", "medium", "Every user can write to this; use a mode such as 644 or 755.")
_temp = _risk(
    "insecure-temp-file", "medium", "Another process can claim this name first; create the file with mkstemp."
)
_archive = _risk(
    "unsafe-extraction", "medium", "An archive's entries can escape the folder; filter them or check each path."
)
_buffer = _risk("buffer-overflow", "medium", "This call can write past its buffer; use one with a size, like snprintf.")
_pipe = _risk("pipe-to-shell", "medium", "A download is run unchecked; save it and verify its checksum first.")
_workflow = _risk(
    "workflow-injection", "high", "An outsider's text is pasted into this script; pass it in through env instead."
)

_BARE = r"(?<![\w$.>:])(?<!def )(?<!function )(?<!func )"  # Neither a method nor a definition.
_ANY = ""
_OPTIONAL_PARENS = r"(?:\(| (?=[\w@\"']))"
_FALSE = r"""["']?\s*+(?:=>|[:=,])\s*+(?:[fF]alse|FALSE|0)\b"""
_TRUE = r"""["']?\s*+[:=]\s*+[tT]rue\b"""
_ASSIGNED = r"\s*+\+?=(?!=)"
_END = r"\b"
_SHELLS = "bash dockerfile workflow"
_PASSWORD = r"(?i)passw(?:or)?d|(?<![a-z])pwd(?![a-z])"
_SECRET = (
    r"(?i)token(?!s|iz)|secret|passw(?:or)?d|nonce|(?<![a-z])(?:salt|otp)|csrf|(?:api|private)_?key|session_?(?:id|key)"
    r"|(?:verif\w{1,7}|reset|auth)_?code"
)
_REQUEST = r"\$_(?:GET|POST|REQUEST|COOKIE)\b"
_OUTSIDERS_TEXT = (
    r"\{\{[^}]{0,100}?\bgithub\.(?:head_ref|event\.[\w.*\[\]]{0,80}?"
    r"\b(?:title|body|message|page_name|head_branch|head\.(?:ref|label)|(?:author|committer)\.(?:name|email)))\s*+(?:\}\}|\|\||\))"
)
_COMMAND = r"(?:[^\n|;&]|\\\n){0,400}?"
_FUNCTION = re.compile(r"\b(?:def|func|function|fn|fun|String|string) +(\w+)[(<]")


def _is_open(site: Site) -> bool:
    return site.argument().is_open


def _is_built(site: Site) -> bool:
    return site.argument().is_built


def _evaluates(site: Site) -> bool:
    has_body = site.code[site.last + 1 : site.last + 4].lstrip().startswith(("{", ":"))
    is_method = has_body and site.line_has(r"\A\s*(?:(?:async|static|public|private) )*eval\(")
    return not is_method and not site.argument().is_constant


def _has_shell(site: Site) -> bool:
    return site.has(r"\bshell\s*[:=]\s*[tT]rue") and _is_open(site)


def _hashes_password(site: Site) -> bool:
    is_weak = not site.argument().code.strip().startswith(OPEN) or site.has(r"(?i)\A\s*.(?:md5|sha-?(?:1|256|512))")
    line = site.code[site.last : site.last + 200].partition("\n")[0]
    return is_weak and bool(site.line_has(_PASSWORD) or re.search(_PASSWORD, line))


def _digests_password(site: Site) -> bool:
    """The hasher is made on one line, and fed on another."""
    return site.near(r"(?:[uU]pdate|digest|Write|ComputeHash)\([^\n]{0,60}?(?i:passw(?:or)?d)", 250)


def _makes_secret(site: Site) -> bool:
    names = _FUNCTION.findall(site.code, max(site.start - 300, 0), site.start)
    is_maker = names and re.match(r"(?i)_?(?:gen|make|create|new|rand)", names[-1]) and re.search(_SECRET, names[-1])
    return bool(is_maker or site.line_has(_SECRET)) and not site.line_has(r"(?i)sleep|delay|jitter|timeout|expir")


def _is_world_writable(site: Site) -> bool:
    return site.line_has(
        r"(?<![~\w])(?<!& )0o?[0-7]?[0-7]{2}[2367]\b(?! ?[&-])|\bS_IWOTH\b(?<!~stat.S_IWOTH)(?<!~S_IWOTH)"
    )


def _extracts_tar(site: Site) -> bool:
    is_filtered = site.has(r"\b(?:filter|members)\s*=") and not site.has("fully_trusted")
    return not is_filtered and site.near(r"(?i)tarfile|\btar\.extract") and not site.line_has(r"(?i)zip|\bzf?\.")


def _joins_entry_name(site: Site) -> bool:
    is_entry = site.has(r"\b(?:header|hdr|f|file|entry|\w*Entry)\.(?:Name\b(?!\()|getName\(|FullName)")
    is_archive = site.near(r"\b(?:zip|tar)\.\w*Reader|getNextEntry|Zip(?:Archive)?Entry|ZipFile")
    return is_entry and is_archive and not site.near(r"HasPrefix|IsLocal|[sS]tartsWith|filepath\.Rel|Contains\(")


# fmt: off
_RULES = (
    _eval("python", "eval exec", holds=_evaluates, after=_BARE),
    _eval("javascript php", "eval", holds=_evaluates, after=_BARE + r"|\b(?:window|globalThis)\."),
    _eval("javascript", "Function", holds=lambda site: not site.rest.is_constant, after=r"\bnew "),
    _eval("ruby", "eval", _OPTIONAL_PARENS, _evaluates, _BARE),
    _eval("bash", "eval", r""" +"?\$(?:\{?[1-9@*]|\((?:curl|wget) )"""),

    _shell("python", "os.system os.popen getoutput getstatusoutput create_subprocess_shell", holds=_is_open),
    _shell("python", "run call check_call check_output Popen", holds=_has_shell),
    _shell("javascript", "exec execSync execAsync", holds=_is_built,
           after=_BARE + r"|(?:child_?[pP]rocess(?:['\"]\))?|\bcp|\bshell)\."),
    _shell("javascript", "spawn spawnSync execFile execFileSync", holds=_has_shell),
    _shell("python javascript go java c_sharp ruby rust", "sh\" sh' cmd\" cmd.exe\"",
           r"""(?:\)\s*+\.args?\(&?\[?|\s*+,\s*+\[?)["'](?:-l?c|/[cC])["'](?:\)\s*+\.arg\(|\s*+,)""", _is_open,
           r"""["'/](?:ba|z)?""", in_strings=True),
    _shell("java", "getRuntime().exec", holds=_is_built),
    _shell("c_sharp", "Process.Start ProcessStartInfo",
           holds=lambda site: site.has(r'\A\s*"(?:cmd|powershell|(?:/bin/)?(?:ba)?sh)\b') and site.argument(1).is_open),
    _shell("ruby", "system exec spawn IO.popen Open3.capture2 Open3.capture3 Open3.popen3", _OPTIONAL_PARENS,
           _is_built, _BARE),
    _shell("ruby", "` %x", r"(?=[^`\n]{0,200}#\{)",
           lambda site: site.code[site.start] == OPEN and not site.has("(?i)escape"), _ANY, in_strings=True),
    _shell("php", "system exec shell_exec passthru popen proc_open", holds=_is_open, after=_BARE),
    _shell("c", "system popen", after=_BARE + r"(?<!int )|std::", holds=lambda site: _is_open(site)
           and not site.has(r"\bchar\b")),

    _sql("python javascript go java c_sharp ruby php c rust swift",
         "SELECT select INSERT insert UPDATE update DELETE delete WITH WHERE AND OR", r"\s", is_built_sql,
         r"""(?:["'`]|<<\S{1,40})[\s(]{0,50}""", in_strings=True),
    _sql("ruby", ".where .order .having .find_by_sql", r"\((?=\")", _is_built, _ANY),

    _load("python", "pickle.load pickle.loads cPickle.loads dill.load dill.loads marshal.load marshal.loads "
          "jsonpickle.decode yaml.unsafe_load", holds=lambda site: not site.has(r"\A\s*\w+\.dumps\(")),
    _load("python", "yaml.load yaml.load_all",
          holds=lambda site: not site.has(r"Safe|BaseLoader") and not site.near(r"\bYAML\(|ruamel")),
    _load("python", "torch.load", holds=lambda site: site.has(r"weights_only\s*=\s*False")),
    _load("php", "unserialize", holds=lambda site: _is_open(site) and not site.has("allowed_classes"), after=_BARE),
    _load("ruby", "Marshal.load YAML.unsafe_load Psych.unsafe_load", _OPTIONAL_PARENS,
          lambda site: not site.has(r"\AMarshal\.dump")),
    _load("java", "ObjectInputStream XMLDecoder", holds=lambda site: not site.near("ObjectInputFilter")),
    _load("c_sharp", "BinaryFormatter NetDataContractSerializer LosFormatter SoapFormatter"),
    _load("c_sharp", "TypeNameHandling.All TypeNameHandling.Auto TypeNameHandling.Objects", _END),

    _tls("python", "verify verify_ssl verify_certs check_hostname", r"\s*+=\s*+False\b",
         lambda site: site.text[site.start + 6] not in "= " or site.near(r"(?i)request|http|session|client|url", 300)),
    _tls("python", "_create_unverified_context", _END),
    _tls("python", "CERT_NONE", _END, after=r"(?<![=!])= ?(?:ssl\.)?"),
    _tls("javascript", "rejectUnauthorized strictSSL", _FALSE),
    _tls(f"javascript {_SHELLS}", "NODE_TLS_REJECT_UNAUTHORIZED", r"""\s*+=\s*+["']?0"""),
    _tls("go", "InsecureSkipVerify", _TRUE),
    _tls("go", "InsecureIgnoreHostKey"),
    _tls("java", "NoopHostnameVerifier ALLOW_ALL_HOSTNAME_VERIFIER TrustAllStrategy InsecureTrustManagerFactory", _END,
         lambda site: not site.line_has(r"\Aimport ")),
    _tls("java", "ostnameVerifier", r"[ ({]++\w+, ?\w+\)? ?-> ?true\b", after=_ANY),
    _tls("java", "checkServerTrusted", r"\([^()]{0,200}+\)[\w\s]{0,60}+\{\s*+\}"),
    _tls("c_sharp", "ValidationCallback", r"\s*+\+?=[^;]{0,120}?(?:=>\s*+|return )true\b", after=_ANY),
    _tls("c_sharp", "DangerousAcceptAnyServerCertificateValidator", _END),
    _tls("ruby", "VERIFY_NONE", _END, after=r"(?:(?<![=!])=>?|:) ?OpenSSL::SSL::"),
    _tls("php c", "CURLOPT_SSL_VERIFYPEER CURLOPT_SSL_VERIFYHOST", r"\]?\s*+(?:=>?|,)\s*+(?:false|FALSE|0L?)\b"),
    _tls("php", "'verify' 'verify_peer' \"verify\" \"verify_peer\"", _FALSE, lambda site: site.code[site.start] == OPEN,
         in_strings=True),
    _tls("c", "SSL_CTX_set_verify SSL_set_verify", holds=lambda site: site.has("SSL_VERIFY_NONE")),
    _tls("rust", "danger_accept_invalid_certs danger_accept_invalid_hostnames", r"\(\s*+true"),
    _tls(_SHELLS, "curl", _COMMAND + r" (?:-[sSLfv]*k[sSLfvoO]*|--insecure)(?![\w-])"),
    _tls(_SHELLS, "--no-check-certificate", _END),

    _hash("python", "hashlib.md5 hashlib.sha1 hashlib.sha256 hashlib.sha512 hashlib.new",
          holds=lambda site: _hashes_password(site) or _digests_password(site)),
    _hash("javascript", "createHash", holds=lambda site: _hashes_password(site) or _digests_password(site)),
    _hash("javascript php", "md5 sha1", holds=_hashes_password),
    _hash("php", "hash", holds=lambda site: site.has(r"\A.(?:md5|sha)") and _hashes_password(site), after=_BARE),
    _hash("go", "md5.Sum sha1.Sum sha256.Sum256", holds=_hashes_password),
    _hash("go java c_sharp", "md5.New sha1.New MessageDigest.getInstance MD5.Create SHA1.Create SHA256.Create",
          holds=_digests_password),
    _hash("java", "md5Hex sha1Hex sha256Hex", holds=_hashes_password),
    _hash("ruby", "MD5.hexdigest SHA1.hexdigest SHA256.hexdigest", _OPTIONAL_PARENS, _hashes_password),
    _hash("c rust", "MD5 SHA1 md5::compute", holds=_hashes_password),

    _random("python", "random.", r"(?:random|randint|randrange|choices?|sample|getrandbits|randbytes)\(", _makes_secret,
            _BARE),
    _random("javascript java", "Math.random", holds=_makes_secret),
    _random("java c_sharp", "Random", holds=_makes_secret),
    _random("go", "rand.", r"(?:Int[nN]|Int31n?|Int63n?|Uint32|Uint64)\(", _makes_secret),
    _random("php ruby c", "rand mt_rand uniqid", holds=_makes_secret, after=_BARE),

    _html("javascript", ".innerHTML .outerHTML", _ASSIGNED, _is_open, _ANY),
    _html("javascript", "insertAdjacentHTML", holds=lambda site: site.argument(1).is_open),
    _html("javascript", "document.write document.writeln bypassSecurityTrustHtml", holds=_is_open),
    _html("javascript", "__html", r"\s*+:", lambda site: _is_open(site) and not site.has(r"\A\s*string\b")),
    _html("python", "mark_safe Markup", holds=lambda site: _is_built(site) and not site.has(r"\A\s*\w+\("),
          after=_BARE),
    _html("go", "template.HTML", holds=_is_open),
    _html("c_sharp", "Html.Raw", holds=_is_open),
    _html("php", "echo print", r"[ (]",
          lambda site: site.has(_REQUEST) and not site.has(r"html\w+\(|esc_|isset|intval|\(int\)|json_encode")),
    _template("python", "render_template_string", holds=_is_built),

    _debug("python", ".run", holds=lambda site: site.has(r"\bdebug\s*=\s*True"),
           after="app|application|server|socketio"),
    _debug("python", "app.debug", _TRUE),
    _debug("python", "DEBUG", _TRUE, lambda site: site.near("ALLOWED_HOSTS|INSTALLED_APPS|SECRET_KEY"), r"\A|\n"),
    _debug("php", "ini_set", holds=lambda site: site.has(r"(?i)display_errors.,\s*.?(?:1|on|true)")),
    _debug("dockerfile", "FLASK_DEBUG", r"[= ]\"?(?:1|[tT]rue)\b"),

    _jwt("python", "jwt.decode",
         holds=lambda site: site.has(r"""verify(?:_signature)?["']?\s*[:=]\s*False|algorithms.{1,40}["']none["']""")),
    _jwt("javascript", "jwt.decode jsonwebtoken.decode", holds=lambda site: not site.near(r"\.verify\(")
         and not site.has(r"(?i)secret|key")),
    _jwt("javascript", "jwt.verify", holds=lambda site: site.has(r"""algorithms.{1,40}["']none["']""")),
    _jwt("go", "ParseUnverified UnsafeAllowNoneSignatureType", _END),
    _jwt("java", "parseClaimsJwt parseUnsecuredClaims Algorithm.none"),
    _jwt("ruby", "JWT.decode", _OPTIONAL_PARENS, lambda site: site.argument(2).code.strip() == "false"),
    _jwt("c_sharp", "RequireSignedTokens", _FALSE),
    _jwt("rust", "insecure_disable_signature_validation insecure_decode", _END),

    # The calls that create a file are left out, as the umask narrows their modes.
    _mode("python javascript go ruby php c rust", "chmod fchmod chmodSync Chmod from_mode set_mode",
          holds=_is_world_writable),
    _mode("go", "Chmod", holds=lambda site: site.has(r"\bModePerm\b")),
    _mode("java", "PosixFilePermissions.fromString", r'\("[rwx-]{7}w'),
    _mode(_SHELLS, "chmod", r" +(?:-\w+ +)*+(?:0?[0-7]{2}[2367]|[ug]*[ao][ugo]*[+=][rxX]*w[rxX]*)\s"),

    _temp("python", "tempfile.mktemp"),
    _temp("python", "mktemp", holds=lambda site: "from tempfile import" in site.code[:5000], after=_BARE),
    _temp("c", "mktemp tmpnam tempnam", holds=lambda site: not site.has(r"\bchar\b"), after=_BARE + "|std::"),
    _temp(_SHELLS, "mktemp", r" +(?:-\w*u|--dry-run)"),

    _archive("python", ".extractall", holds=_extracts_tar, after=_ANY),
    _archive("go java c_sharp", "filepath.Join path.Join File Path.Combine", holds=_joins_entry_name),

    _buffer("c", "gets", holds=lambda site: not site.has(r"\bchar\b"), after=_BARE + "|std::"),
    _buffer("c", "strcpy strcat wcscpy", after=_BARE + "|std::",
            holds=lambda site: not site.argument(1).is_constant and not site.has(r"\bchar\s*\*\s*\w")),
    _buffer("c", "sprintf scanf sscanf fscanf", holds=lambda site: site.has("%s"), after=_BARE + "|std::"),

    _pipe(_SHELLS, "curl wget", _COMMAND + r"\|[\s\\]*+(?:sudo (?:-\w+ )*+)?(?:\w+=\S++ )*+(?:/bin/)?(?:ba|z)?sh\b"),
    _pipe(_SHELLS, "sh bash zsh", r""" +(?:-c +"?\$\(|<\() *(?:curl|wget) """),
    _workflow("workflow", "$", _OUTSIDERS_TEXT, after=_ANY, in_strings=True),
)
# fmt: on


@lru_cache
def rules_for(language: str) -> list[Rule]:
    return [rule for rule in _RULES if language in rule.languages.split()]
