import os
import random
import shutil
import subprocess

import pytest

from pal.base import system
from pal.base.errors import UsageError
from pal.sandbox.command_rules import check_rule, denied_by, hides_commands, is_allowed, is_check, is_install

RULES = ["pytest", "git status", "npm run test*", "./scripts/*", "test", "printf", "export"]


def cases(text):
    """One command on each line, or several with two spaces between. ⏎ is a line break."""
    return [case.replace("⏎", "\n") for line in text.strip().splitlines() for case in line.strip().split("  ")]


@pytest.fixture(autouse=True)
def posix(monkeypatch):
    monkeypatch.setattr(system, "SHELL", "POSIX shell")


@pytest.mark.parametrize(
    "command",
    cases(r"""
        pytest  pytest;  ⏎pytest⏎⏎git status⏎  pytest &&⏎git status -s || pytest | pytest  "git" 'status'
        pytest -k 'a; $(b) > c' "d \" e$" f\;g  pytest tests/*.py a.py::t[1] HEAD~1 é  npm run test:unit
        pytest 2>&1 >/dev/null 2> /dev/null </dev/null  ./scripts/lint.sh  test -f a  printf '%s\n' a
    """),
)
def test_plain_commands_that_each_begin_with_a_rule_are_allowed(command):
    assert is_allowed(command, RULES)
    assert not is_allowed(command, [])


@pytest.mark.parametrize(
    "command",
    [
        *("", " ", "pytest\r", "pytest \0", "pytest \x1b[2K", "pytest \u202e", "pytest\xa0a"),
        *cases(r"""
            pytest; rm a  pytest⏎rm a  pytest | rm a  pytest & rm a  pytest &  pytest &&  ; pytest  pytest;; pytest
            pytest $(rm a)  pytest `rm a`  pytest "$(rm a)"  pytest <(rm a)  pytest $A  pytest $'a'  pytest {a,b}
            pytest > a  pytest >/dev/null.a  pytest 2>&1a  pytest >&a  pytest &>/dev/null  pytest <a  pytest <<E⏎E
            A=1 pytest  (pytest)  pytest 'a  pytest \  pytest #'⏎rm a #'  pytest ~  pytest a=~  pytest |& pytest
            pytest2  ./pytest  git  git push  git -C a status  git stat*  npm run test*  ./scripts/../rm
            test -v 'a[$(rm a)]'  printf -v PATH a  printf %n PATH  export PATH=a  >/dev/null pytest
        """),
    ],
)
def test_anything_else_is_not(command):
    assert not is_allowed(command, RULES)


def test_a_rule_for_every_program_still_covers_only_plain_commands():
    assert is_allowed("a; b", ["*"])
    assert not any(is_allowed(command, ["*", ""]) for command in ["A=1 a", "if a; then b; fi", "eval a", "a*", "a >b"])


def test_cmd_is_read_by_its_own_syntax(monkeypatch):
    monkeypatch.setattr(system, "SHELL", "Windows cmd")

    assert is_allowed(r'pytest tests\a.py -k "a or b" 2>&1 >NUL && git status', RULES)
    refused = r"""
        pytest 'a & del b'  pytest a\& del b  pytest %A%  pytest "%A%"  pytest !A!  pytest ^"  pytest "a\" & del b"
        pytest; pytest  pytest⏎pytest  pytest >/dev/null  pytest "a&b" | pytest  (pytest)  call a  @a  SET a
    """
    assert [command for command in cases(refused) if is_allowed(command, ["*"])] == []
    denied = r"""echo 'a & DEL b'  d^el b  C:\bin\del.exe b  cmd /C "del b"  @del,b"""
    assert [command for command in cases(denied) if not denied_by(command, ["del"])] == []
    assert hides_commands("%A% b")


@pytest.mark.parametrize(
    "command",
    cases(r"""
        rm a  /bin/rm a  \rm a  r''m a  $'rm' a  ls; rm a  ls & rm a  ls⏎rm a  A=1 B="c d" rm a  2>b rm a  r\⏎m a
        echo $(rm a)  echo "a $(ls "$(rm a)")"  echo `rm a`  cat <(rm a)  (rm a)  { rm a; }  echo ${A:-$(rm a)}
        if ! rm a; then b; fi  for a in b; do rm $a; done  case a in b) rm a;; esac  f() { rm a; }  rm 'a
        sudo -u me env A=1 nohup nice -n 5 timeout -s KILL 5 rm a  sudo -Eu me rm a  ls | xargs -n 1 -I{} rm {}
        time rm a  bash -lc 'ls; rm a'  sh -c "sh -c 'rm a'"  eval 'rm a'  trap 'rm a' EXIT  env -S 'rm a'
        find . -exec ls {} \; -exec rm {} +  uv run --with b rm a  cat <<E⏎$(rm a)⏎E  cat <<'E'⏎it's⏎E⏎rm a
        ls # it's⏎rm a  ((a << b))⏎rm a⏎b  function f { rm a; }  watch -n 1 'rm a'
        git push  git -C a -c b=c --no-pager push origin  python3 -m pip install a
        git reset HEAD --hard  chmod -f -R a
    """),
)
def test_a_denied_command_is_seen_wherever_it_runs(command):
    assert denied_by(command, ["rm", "git push", "pip install", "git reset --hard", "chmod -Rf"])


@pytest.mark.parametrize(
    "command",
    cases(r"""
        grep rm file  echo 'a; rm b'  echo "rm a" \; rm  echo '$(rm a)'  rmdir a  ls > rm  ls # ; rm a  sudo grep rm a
        command -v rm  git commit -m push  git log push  git reset a  cat <<'E'⏎rm a $(rm a)⏎E  for rm in a; do b; done
        echo $A $(date) $((1 << 2)) "${B:-c}"  bash a.sh  . .venv/bin/activate  [ -f a ] && [[ $a == b* ]]
        case $a in b) ls;; esac  ls | xargs wc -l  sh -c 'echo $A'  A=$(ls)
    """),
)
def test_a_mere_mention_is_neither_denied_nor_hidden(command):
    assert denied_by(command, ["rm", "git push", "git reset --hard"]) is None
    assert not hides_commands(command)


@pytest.mark.parametrize(
    "command",
    [
        *cases(r"""
            $A b  "$A" b  $(echo rm) a  r${A}m a  /bin/r? a  {rm,a}  $'\x72m' a  sudo $A  eval ls  ls 'a  ls $(a  ls )
            cat a | sh  cat a | sudo bash -s b  bash <<E⏎ls⏎E  bash <(cat a)  source <(cat a)  sh -c "ls $A"
            ls | xargs sh -c  ls | xargs env  ls | xargs -I% % a  find . -exec {} \;  alias a=rm  cat <<E⏎a
            ls >&'$(rm a)'
        """),
        *(pytest.param(part * 500, id=part) for part in ["$(", "${", "(", "sudo ", "eval ", "env -S ", '"$(']),
    ],
)
def test_a_computed_or_broken_command_is_hidden(command):
    assert hides_commands(command)


def test_the_rule_that_denies_is_named():
    assert denied_by("ls && git push", ["rm", "git  p*"]) == "git  p*"


def test_a_rule_is_normalised_or_refused():
    assert check_rule('  "git"   commit -m "a b" x* ') == "git commit -m 'a b' x*"
    for rule, cause in [(" ", "empty"), ("A=1 b", "program"), ("-rf", "program")]:
        with pytest.raises(UsageError, match=cause):
            check_rule(rule)
    for rule in ["a; b", "a;", "a | b", "a >/dev/null", "a $B", "a 'b", "a\nb"]:
        with pytest.raises(UsageError, match="shell syntax"):
            check_rule(rule)


INSTALLS = """
    pip install a  pip3.12 -q uninstall a  .venv/bin/python -m pip install -e .  uv add a  uv pip install a  uv sync
    poetry install  conda env create  npm ci  pnpm -C web i  yarn  bun add a  cargo +nightly fetch  go mod tidy  bundle
    composer require a  dotnet restore  sudo apt-get -y install a  brew install a  cd a && npm install && npm test
"""
CHECKS = """
    pytest -q 2>&1 | tail  python -m unittest  python3 manage.py test  tox -e py  npm test  npm run -s lint  pnpm build
    yarn run test:unit  pnpm --filter a test  npx jest  npx -y tsc  go vet ./...  cargo clippy  make -j4 check  make
    mvn clean install  ./gradlew :app:test  ruff check .  uv run --with a mypy  poetry run python -m pytest -k install
    CI=1 timeout 60 bundle exec rspec  npm test -- add  cargo test add
"""
OTHERS = """
    pip list  pip install --help  echo pip install a  grep pytest a  npm run dev  npm run add  go run .  cargo run test
    make clean  ruff format  pytest --version  python a.py test  python -c pytest  git add test  yarn --version
"""


def test_installs_and_checks_are_told_apart():
    commands = [*cases(INSTALLS), *cases(CHECKS), *cases(OTHERS)]

    assert [command for command in commands if is_install(command)] == cases(INSTALLS)
    assert [command for command in commands if is_check(command)] == cases(CHECKS)


PIECES = [
    *[" ", " ", " ", "\t", "\n", ";", "&&", "||", "|", "&", "'", "'", '"', '"', "\\", "\\\\", "\\\n", "#", "$", "`"],
    *["(", ")", "{", "}", "[", "]", "*", "?", "!", "~", "=", ",", "<", ">", "2", "2>&1", ">/dev/null", "-v", "é", "\r"],
    *["ok", " ok ", "bad", " bad ", "sub yes", "sub no", "$(bad)", "`bad`", "'a[$(bad)]'", "; bad", " made", "%n"],
]


def random_command(chance):
    def some(most):
        return "".join(chance.choices(PIECES, k=chance.randint(0, most)))

    command = ""
    for _ in range(chance.randint(1, 3)):
        quote = chance.choice(["", "'", '"'])
        command += chance.choice(["ok", "ok ", "sub yes ", "sub ", "test ", "printf "])
        command += some(1) + quote + some(4) + quote + some(1) + chance.choice(["", ";", "\n", " && ", " || ", "|"])
    return command


def compare_with_shell(shell, folder, seed, count):
    """Run `count` allowed commands among stubs that only note their call. Returns how many were generated."""
    stubs, work, log = folder / "stubs", folder / "work", folder / "log"
    stubs.mkdir()
    work.mkdir()
    for name in ("ok", "sub", "bad"):
        (stubs / name).write_text(f'#!/bin/sh\necho "{name}" "${{1:+$([ "$1" = yes ] && echo yes)}}" >> "{log}"\n')
        (stubs / name).chmod(0o755)
    (work / "bad").touch()  # Something for globs to match.
    chance, tried = random.Random(seed), 0
    while count:
        command = random_command(chance)
        tried += 1
        denied_by(command, ["bad"])  # It must not raise or hang, whatever the text.
        if not is_allowed(command, ["ok", "sub yes", "test", "printf"]):
            continue
        count -= 1
        log.write_text("")
        env = {"PATH": str(stubs), "HOME": str(work), "LC_ALL": "C.UTF-8"}
        done = subprocess.run([shell, "-c", command], cwd=work, env=env, stdin=subprocess.DEVNULL, capture_output=True)

        assert set(log.read_text().splitlines()) <= {"ok ", "ok yes", "sub yes"}, command
        assert os.listdir(work) == ["bad"], command
        assert (work / "bad").stat().st_size == 0, command
        assert b"not found" not in done.stderr, command
        assert b"syntax error near" not in done.stderr, command
        assert not hides_commands(command), command
    return tried


@pytest.mark.skipif(os.name == "nt", reason="The stubs are POSIX scripts.")
@pytest.mark.parametrize("name", ["bash", "sh"])
def test_a_real_shell_runs_only_what_was_allowed(name, tmp_path):
    compare_with_shell(shutil.which(name) or pytest.skip(f"No {name}."), tmp_path, seed=0, count=200)
