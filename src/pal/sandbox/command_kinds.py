"""Which programs install packages, and which check code. Each is given as the words of one part of a command."""

import re

from pal.sandbox.command_parts import operands

_NODE = "npm pnpm yarn bun"
# Programs, and their subcommands. A slash joins a subcommand of two words.
_INSTALLS = {
    "pip pipx": "install uninstall inject upgrade",
    "uv": "add remove sync lock venv pip/install pip/uninstall pip/sync tool/install tool/uninstall python/install",
    "poetry pipenv pdm rye pixi": "install uninstall add remove update sync lock",
    "conda mamba micromamba": "install uninstall remove update upgrade create env/create env/update env/remove",
    _NODE: "install i ci add remove rm uninstall un update up upgrade link unlink prune dedupe global/add",
    "deno": "install uninstall add remove",
    "cargo": "add remove rm install uninstall fetch update vendor",
    "rustup": "install update component/add target/add toolchain/install",
    "go": "get install mod/download mod/tidy mod/vendor",
    "bundle gem": "install uninstall add remove update",
    "composer": "install i require remove update upgrade",
    "dotnet": "add remove restore package/add package/remove tool/install tool/restore",
    "mix": "deps.get deps.update",
    "dart flutter": "pub/get pub/add pub/remove pub/upgrade",
    "swift": "package/resolve package/update",
    "apt apt-get dnf yum zypper apk": "install reinstall remove purge autoremove update upgrade add del",
    "brew port snap choco winget scoop": "install reinstall uninstall remove upgrade",
    "pod luarocks opam cabal vcpkg conan": "install remove",
}
_CHECKS = {
    "go": "test vet build",
    "cargo": "test t check c clippy build b nextest",
    "ruff biome": "check lint ci",
    "manage.py django-admin setup.py": "test check build",
    "dotnet swift zig bazel cabal stack sbt hatch uv poetry meson": "test build compile",
    "deno dart flutter": "test check lint analyze",
    "mix": "test compile credo dialyzer",
    "rails": "test",
}
_CHECKERS = """
    pytest py.test unittest doctest compileall py_compile tox nox mypy pyright basedpyright ty pylint flake8 pyflakes
    lint-imports jest vitest mocha ava tsc vue-tsc eslint oxlint stylelint golangci-lint staticcheck rspec rubocop
    phpunit pest phpstan psalm ctest shellcheck bats
""".split()  # noqa: SIM905
_CHECK_TASK = r"(?:^|[:_-])(?:tests?|spec|checks?|lint|build|typecheck|verify|compile|vet)(?![a-z])"
_JVM_TASK = r"(?:^|:)(?:test|check|lint|build|verify|compile|package|assemble|install)(?![a-z])"


def installs(words: list[str]) -> bool:
    program, arguments = re.sub(r"(?<=^pip)[\d.]+$", "", words[0]), words[1:]
    if _only_asks(arguments):
        return False
    if program in ("yarn", "bundle") and all(word.startswith("-") for word in arguments):
        return True
    if program == "pacman":
        return any(re.fullmatch(r"-S[yu]*|-[RU]\w*", word) for word in arguments)
    return program == "pip-sync" or _has_subcommand(_INSTALLS, program, arguments)


def checks(words: list[str]) -> bool:
    program, arguments = words[0], words[1:]
    if _only_asks(arguments):
        return False
    if program in _CHECKERS or _has_subcommand(_CHECKS, program, arguments):
        return True
    if program in (*_NODE.split(), "composer", "turbo", "nx"):
        return any(_is_check_script(name) for name in _script_names(arguments))
    if program in ("make", "gmake", "ninja", "just", "task", "rake"):
        targets = [word for word in arguments if not re.match(r"-|\d+$|\w+=", word)]
        builds_all = program in ("make", "gmake", "ninja") and targets in ([], ["all"])
        return builds_all or any(re.search(_CHECK_TASK, target) for target in targets)
    if program in ("mvn", "mvnw", "gradle", "gradlew"):
        return any(re.search(_JVM_TASK, word) for word in arguments)
    flag = {"node": "--test", "cmake": "--build", "playwright": "test"}.get(program)
    return flag in arguments or (program in ("black", "prettier", "ruff", "cargo") and "--check" in arguments)


def _only_asks(arguments: list[str]) -> bool:
    return "--help" in arguments or arguments in (["--version"], ["-h"], ["-V"])


def _has_subcommand(table: dict[str, str], program: str, arguments: list[str]) -> bool:
    known = next((names.split() for programs, names in table.items() if program in programs.split()), [])
    if program == "yarn" and arguments[:1] == ["workspace"]:
        arguments = arguments[2:]
    for place in operands(arguments):
        if arguments[place] in known or "/".join(arguments[place : place + 2]) in known:
            return True
        if arguments[place] in ("run", "exec", "test"):  # What follows belongs to something else.
            break
    return False


def _script_names(arguments: list[str]) -> list[str]:
    arguments = arguments[2:] if arguments[:1] == ["workspace"] else arguments
    names = []
    for place in operands(arguments):
        if arguments[place] in ("run", "run-script"):
            rest = arguments[place + 1 :]
            return [rest[place] for place in operands(rest)]
        names.append(arguments[place])
    return names


def _is_check_script(name: str) -> bool:
    return name == "t" or name in _CHECKERS or re.search(_CHECK_TASK, name) is not None
