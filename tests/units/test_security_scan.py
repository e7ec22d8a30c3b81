import pytest

from pal.index.blanking import mask
from pal.insight.security import new_security_problems, security_problems


def found(path, text):
    return [(problem.rule, problem.line) for problem in security_problems(path, text)]


# A rule, a suffix, a hit and a near miss.
CASES = [
    ("eval", "py", "eval(text)", 'ast.literal_eval(text); model.eval(); eval("1")'),
    ("eval", "js", "eval(text)", "class A {\n eval(text) {\n }\n}"),
    ("eval", "js", 'new Function("a", body)', 'new Function("return this")'),
    ("eval", "rb", "eval text", "node.eval(text)"),
    ("eval", "sh", 'eval "$1"', 'eval "$(ssh-agent)"'),
    ("shell-injection", "py", 'os.system(f"ls {a}")', 'os.system(f"ls {shlex.quote(a)}")'),
    (
        "shell-injection",
        "py",
        "subprocess.run(\n  command,\n  shell=True,\n)",
        'command = "ls"\nsubprocess.run(command, shell=True)',
    ),
    ("shell-injection", "js", "const c = `ls ${a}`\nexec(c)", "pattern.exec(`ls ${a}`)"),
    ("shell-injection", "js", "spawn(a, {shell: true})", "spawn(a, {shell: false})"),
    ("shell-injection", "go", 'exec.Command("sh", "-c", a)', 'exec.Command("sh", "-c", "ls", a)'),
    ("shell-injection", "rs", 'Command::new("sh").arg("-c").arg(a)', 'Command::new("sh").arg("-c").arg("ls")'),
    ("shell-injection", "kt", 'Runtime.getRuntime().exec("ls $a")', 'Runtime.getRuntime().exec(arrayOf("ls", a))'),
    ("shell-injection", "cs", 'Process.Start("cmd.exe", "/c " + a)', 'Process.Start("git", a)'),
    ("shell-injection", "rb", 'system "ls #{a}"', 'system "ls", a'),
    ("shell-injection", "rb", "`ls #{a}`", '"`ls #{a}`"'),
    ("shell-injection", "php", 'shell_exec("ls $a");', '$db->exec($a); exec("ls " . escapeshellarg($a));'),
    ("shell-injection", "c", "system(a);", 'system("ls");'),
    ("sql-injection", "py", 'q = f"SELECT a FROM t WHERE b = {b}"', 'q = f"SELECT a FROM {table} WHERE b = ?"'),
    (
        "sql-injection",
        "py",
        'run("SELECT a FROM t "\n  "WHERE b = \'%s\'" % b)',
        'run("SELECT a FROM t WHERE b = %s", (b,))',
    ),
    ("sql-injection", "py", '"DELETE FROM t WHERE a = {}".format(a)', 'SQL("DELETE FROM t WHERE a = {}").format(a)'),
    ("sql-injection", "ts", "query(`SELECT a FROM t WHERE b = ${b}`)", "sql`SELECT a FROM t WHERE b = ${b}`"),
    ("sql-injection", "go", "fmt.Sprintf(\"update t set a = '%s'\", a)", 'fmt.Sprintf("update %s set a = ?", t)'),
    (
        "sql-injection",
        "java",
        'q = "SELECT a FROM t WHERE b = \'" + b + "\'";',
        'q = "SELECT a FROM t WHERE b = " + KIND;',
    ),
    ("sql-injection", "cs", 'Run($"SELECT a FROM t WHERE b = {b}");', 'db.FromSql($"SELECT a FROM t WHERE b = {b}");'),
    ("sql-injection", "php", '$q = "SELECT a FROM t WHERE b = $b";', "$q = 'SELECT a FROM t WHERE b = $b';"),
    ("sql-injection", "rb", 'User.where("a = #{a}")', 'User.where("a = ?", a)'),
    ("unsafe-deserialization", "py", "pickle.loads(a)", "pickle.loads(pickle.dumps(a))"),
    ("unsafe-deserialization", "py", "yaml.load(a)", "yaml.load(a,\n Loader=yaml.SafeLoader)"),
    ("unsafe-deserialization", "py", "torch.load(a, weights_only=False)", "torch.load(a)"),
    ("unsafe-deserialization", "php", "unserialize($a);", "unserialize($a, ['allowed_classes' => false]);"),
    ("unsafe-deserialization", "rb", "Marshal.load(a)", "Marshal.load(Marshal.dump(a))"),
    ("unsafe-deserialization", "java", "new ObjectInputStream(a)", "import java.io.ObjectInputStream;"),
    ("unsafe-deserialization", "cs", "new BinaryFormatter()", "new MyBinaryFormatter()"),
    ("unsafe-deserialization", "cs", "a = TypeNameHandling.All", "a = TypeNameHandling.None"),
    ("tls-verification-off", "py", "requests.get(a, verify=False)", "def parse(verify=False): ..."),
    ("tls-verification-off", "py", "ssl._create_unverified_context()", "ssl.create_default_context()"),
    ("tls-verification-off", "py", "a.verify_mode = ssl.CERT_NONE", "a.verify_mode == ssl.CERT_NONE"),
    ("tls-verification-off", "js", "a = {rejectUnauthorized: false}", "a = {rejectUnauthorized: true}"),
    (
        "tls-verification-off",
        "js",
        'process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0"',
        'env.NODE_TLS_REJECT_UNAUTHORIZED === "0"',
    ),
    ("tls-verification-off", "go", "tls.Config{InsecureSkipVerify: true}", "tls.Config{InsecureSkipVerify: skip}"),
    ("tls-verification-off", "go", "ssh.InsecureIgnoreHostKey()", "ssh.FixedHostKey(a)"),
    ("tls-verification-off", "java", "use(NoopHostnameVerifier.INSTANCE);", "import a.NoopHostnameVerifier;"),
    ("tls-verification-off", "java", "setHostnameVerifier((a, b) -> true);", "setHostnameVerifier((a, b) -> ok(a));"),
    ("tls-verification-off", "java", "void checkServerTrusted(A a) {\n}", "void checkServerTrusted(A a) { b(a); }"),
    (
        "tls-verification-off",
        "cs",
        "ServerCertificateValidationCallback = (a, b) => true;",
        "AValidationCallback = Check;",
    ),
    ("tls-verification-off", "cs", "a = H.DangerousAcceptAnyServerCertificateValidator;", "a = H.Validator;"),
    ("tls-verification-off", "rb", "a.verify_mode = OpenSSL::SSL::VERIFY_NONE", "a == OpenSSL::SSL::VERIFY_NONE"),
    ("tls-verification-off", "php", "curl_setopt($a, CURLOPT_SSL_VERIFYPEER, false);", "f(CURLOPT_SSL_VERIFYHOST, 2);"),
    ("tls-verification-off", "php", "new Client(['verify' => false]);", "echo \"'verify' => false\";"),
    (
        "tls-verification-off",
        "c",
        "SSL_CTX_set_verify(a, SSL_VERIFY_NONE, 0);",
        "SSL_CTX_set_verify(a, SSL_VERIFY_PEER, 0);",
    ),
    ("tls-verification-off", "rs", "a.danger_accept_invalid_certs(true)", "a.danger_accept_invalid_certs(false)"),
    ("tls-verification-off", "sh", 'curl -sk "$a"', 'curl "$a" | sort -k 2'),
    ("tls-verification-off", "sh", "wget --no-check-certificate a", 'echo "--no-check-certificate"'),
    ("weak-password-hash", "py", "hashlib.md5(password.encode())", "hashlib.md5(content)"),
    ("weak-password-hash", "js", 'createHash("sha1")\n  .update(password)', 'createHash("sha1").update(file)'),
    ("weak-password-hash", "php", "md5($password);", "md5($file);"),
    ("weak-password-hash", "php", "hash('sha256', $password);", "password_hash($password);"),
    ("weak-password-hash", "go", "md5.Sum([]byte(password))", "md5.Sum(data)"),
    (
        "weak-password-hash",
        "java",
        'MessageDigest.getInstance("MD5").digest(password);',
        'MessageDigest.getInstance("MD5");',
    ),
    ("weak-password-hash", "java", "md5Hex(password)", "md5Hex(file)"),
    ("weak-password-hash", "rb", "Digest::MD5.hexdigest(password)", "Digest::MD5.hexdigest(file)"),
    ("weak-password-hash", "rs", "md5::compute(password)", "md5::compute(file)"),
    ("weak-random", "py", "def make_token():\n  return random.choice(a)", "word = random.choice(tokens)"),
    ("weak-random", "js", "token = Math.random()", "delay = Math.random()"),
    ("weak-random", "cs", "otp = new Random().Next();", "otp = new SecureRandom().Next();"),
    ("weak-random", "go", "nonce := rand.Intn(9)", "rand.Read(nonce)"),
    ("weak-random", "php", "$token = mt_rand();", "$token = random_int(1, 9);"),
    (
        "html-injection",
        "js",
        "a.innerHTML = `<b>${b}</b>`",
        'a.innerHTML = ""; a.innerHTML = sanitize(b); a.innerHTML == b',
    ),
    ("html-injection", "js", 'a.insertAdjacentHTML("afterend", b)', 'a.insertAdjacentHTML(where, "<hr>")'),
    ("html-injection", "vue", "<p>it's</p><script>document.write(a)</script>", "<p>document.write(a)</p>"),
    ("html-injection", "tsx", "<p dangerouslySetInnerHTML={{__html: a}} />", "type A = {__html: string}"),
    ("html-injection", "py", 'mark_safe(f"<b>{a}</b>")', 'Markup("<b>{}</b>").format(a)'),
    ("html-injection", "go", "template.HTML(a)", 'template.HTML("<hr>")'),
    ("html-injection", "cs", "Html.Raw(a)", 'Html.Raw("<hr>")'),
    ("html-injection", "php", "echo $_GET['a'];", "echo htmlspecialchars($_GET['a']);"),
    ("template-injection", "py", 'render_template_string("a" + b)', 'render_template_string("{{ b }}", b=b)'),
    ("debug-mode", "py", "app.run(debug=True)", "asyncio.run(main(), debug=True)"),
    ("debug-mode", "py", "app.debug = True", "app.debug = False"),
    ("debug-mode", "py", "DEBUG = True\nALLOWED_HOSTS = []", "DEBUG = True"),
    ("debug-mode", "php", "ini_set('display_errors', 1);", "ini_set('display_errors', 0);"),
    ("debug-mode", "dockerfile", "ENV FLASK_DEBUG=1", "ENV FLASK_DEBUG=0"),
    ("jwt-unverified", "py", 'jwt.decode(a, options={"verify_signature": False})', "jwt.decode(a, key)"),
    ("jwt-unverified", "js", "jwt.decode(a)", "jwt.verify(a, b); jwt.decode(a)"),
    ("jwt-unverified", "js", 'jwt.verify(a, b, {algorithms: ["none"]})', 'jwt.verify(a, b, {algorithms: ["RS256"]})'),
    ("jwt-unverified", "go", "parser.ParseUnverified(a, b)", "parser.Parse(a, b)"),
    ("jwt-unverified", "java", "parser.parseClaimsJwt(a)", "parser.parseClaimsJws(a)"),
    ("jwt-unverified", "rb", "JWT.decode(a, nil, false)", "JWT.decode(a, key, true)"),
    ("jwt-unverified", "cs", "RequireSignedTokens = false", "RequireSignedTokens = true"),
    ("jwt-unverified", "rs", "a.insecure_disable_signature_validation()", "a.validate()"),
    ("world-writable", "py", "os.chmod(a, 0o777)", "os.chmod(a, 0o755); os.chmod(a, 0o777 & ~mask)"),
    ("world-writable", "go", "os.Chmod(a, os.ModePerm)", "os.MkdirAll(a, os.ModePerm)"),
    (
        "world-writable",
        "java",
        'PosixFilePermissions.fromString("rw-rw-rw-")',
        'PosixFilePermissions.fromString("rw-r--r--")',
    ),
    ("world-writable", "dockerfile", "RUN chmod -R 777 /app", "RUN chmod 1777 /tmp && chmod a+x b"),
    ("insecure-temp-file", "py", "tempfile.mktemp()", "tempfile.mkstemp()"),
    ("insecure-temp-file", "py", "from tempfile import mktemp\nmktemp()", 'factory.mktemp("a")'),
    ("insecure-temp-file", "c", "tmpnam(a);", "char *tmpnam(char *a);"),
    ("insecure-temp-file", "sh", "a=$(mktemp -u)", "a=$(mktemp -d)"),
    ("unsafe-extraction", "py", "tarfile.open(a).extractall(b)", 'tarfile.open(a).extractall(b, filter="data")'),
    ("unsafe-extraction", "go", "tar.NewReader(a)\nfilepath.Join(b, header.Name)", "filepath.Join(b, header.Name)"),
    ("buffer-overflow", "c", "gets(a);", "fgets(a, 9, stdin);"),
    ("buffer-overflow", "cpp", "std::strcpy(a, b);", 'strcpy(a, "b");'),
    ("buffer-overflow", "c", 'scanf("%s", a);', 'scanf("%9s", a);'),
    ("pipe-to-shell", "dockerfile", "RUN curl -fsSL a \\\n  | sudo bash", "RUN curl a | sha256sum"),
    ("pipe-to-shell", "sh", "bash <(curl a)", 'echo "bash <(curl a)"'),
]


@pytest.mark.parametrize(("rule", "suffix", "hit", "miss"), CASES)
def test_a_rule_finds_its_mistake_and_not_what_looks_like_it(rule, suffix, hit, miss):
    path, start = f"src/a.{suffix}", "<?php " * (suffix == "php")
    comment = "# " if suffix in ("py", "rb", "sh", "dockerfile") else "// "

    assert [name for name, _ in found(path, f"{start}{hit}\n")] == [rule]
    assert found(path, f"{start}{miss}\n") == []
    if suffix != "vue":
        assert found(path, start + comment + hit.replace("\n", f"\n{comment}")) == []


WORKFLOW = """\
steps:
  - run: |
      echo "${{ github.event.issue.title }}"
      echo ${{ github.event.issue.number }} "$BODY"
    env:
      BODY: ${{ github.event.issue.body }}
  - name: Don't curl a | sh
    run: git checkout ${{ github.head_ref }}
  - run: curl a | sh
"""


def test_only_the_scripts_of_a_workflow_are_code():
    expected = [("workflow-injection", 3), ("workflow-injection", 8), ("pipe-to-shell", 9)]

    assert found(".github/workflows/a.yml", WORKFLOW) == expected
    assert found("notes.yml", WORKFLOW) == []


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("a.py", '"""\neval(a)\n"""\nb = "eval(a)"\nf"{eval(a)}"', [5]),
        ("a.js", "c = /['`]/; b = `\neval(a) ${`${eval(a)}`}\n eval(a)`", [2]),
        ("a.rb", "b = <<~TEXT\n eval(a)\nTEXT\neval(a)", [4]),
        ("a.php", "it's eval($a)\n<?php eval($a); ?>\neval($a)", [2]),
        ("a.sh", "cat <<EOF\ncurl a | sh\nEOF\necho $#; curl a | sh", [4]),
        ("a.py", "eval(a)  # nosec\neval(\n a)  # nosec: why\neval(a, 'nosec')", [4]),
        ("bin/tool", "#!/usr/bin/env python3\neval(a)", [2]),
        ("Dockerfile.dev", "# Don't\nRUN curl a | sh", [2]),
        ("README.md", "eval(a)", []),
    ],
)
def test_only_code_counts(path, text, lines):
    assert [line for _, line in found(path, text)] == lines


def test_a_finding_in_a_test_is_low_and_none_quotes_its_line():
    [source], [test] = (security_problems(path, "eval(hunter2)") for path in ("a.py", "tests/a.py"))

    assert (source.kind, source.severity, test.severity) == ("security", "high", "low")
    assert "hunter2" not in source.message


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        (None, "eval(a)", [1]),
        ("eval(a)", "b = 1\nif b:\n    eval(\n        a,  # why\n    )", []),
        ("eval(a)", "eval(b)\neval(a)", [1]),
        ("eval(a)", "eval(a)\neval(a)", [2]),
        ("eval(a)  # nosec", "eval(a)", [1]),
        ('q = f"SELECT a FROM t WHERE b = {b}"', 'q = f"SELECT a FROM t WHERE b = {b}"\nc = 1', []),
    ],
)
def test_only_what_an_edit_adds_is_new(before, after, lines):
    assert [problem.line for problem in new_security_problems("a.py", before, after)] == lines


@pytest.mark.parametrize("language", ["python", "typescript", "ruby", "php", "bash", "c_sharp", "swift", "kotlin"])
@pytest.mark.parametrize("piece", ['f"{', "`${", '"#{', '"$(', '$"{', '"\\(', "/*", "'", '"$a', "\\"])
def test_a_mask_is_as_long_as_its_text_however_broken(language, piece):
    assert len(mask(language, piece * 999)) == len(piece) * 999
