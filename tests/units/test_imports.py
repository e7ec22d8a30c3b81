import pytest

from pal.index.facts import names_of
from pal.index.imports import Namesakes, keys_of_spec, resolve

FILES = """
    src/shop/__init__.py src/shop/cart.py src/shop/util/json.py tests/test_cart.py
    web/app.ts web/lib/index.ts web/lib/dates.ts web/lib/react.ts
    cmd/main.go core/db/open.go core/db/query.go core/db/open_test.go core/errors/errors.go
    crates/my-core/src/lib.rs crates/my-core/src/net/mod.rs crates/my-core/src/net/tcp.rs crates/cli/src/main.rs
    src/main/java/org/x/Cart.java src/main/java/org/x/Item.java src/main/kotlin/org/y/App.kt
    lib/list.c lib/list.h lib/time.h app/Models/User.php Shop/Billing/Invoice.cs
    lib/shop/order.rb lua/plug/init.lua Sources/Kit/View.swift bin/common.sh
""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("importer", "spec", "expected"),
    [
        ("tests/test_cart.py", "shop/cart/Cart", "src/shop/cart.py"),
        ("tests/test_cart.py", "shop/VERSION", "src/shop/__init__.py"),
        ("src/shop/util/json.py", "../cart/total", "src/shop/cart.py"),
        ("src/shop/cart.py", "json", ""),
        ("web/app.ts", "./lib", "web/lib/index.ts"),
        ("web/app.ts", "./lib/dates.js", "web/lib/dates.ts"),
        ("web/lib/dates.ts", "react", ""),
        ("cmd/main.go", "example.org/m/core/db", "core/db/open.go core/db/query.go"),
        ("cmd/main.go", "errors", ""),
        ("cmd/main.go", "example.org/pkg/errors", ""),
        ("crates/my-core/src/lib.rs", "self/net", "crates/my-core/src/net/mod.rs"),
        ("crates/my-core/src/net/tcp.rs", "super/Socket", "crates/my-core/src/net/mod.rs"),
        ("crates/my-core/src/net/mod.rs", "crate/net/tcp/Stream", "crates/my-core/src/net/tcp.rs"),
        ("crates/my-core/src/net/mod.rs", "crate/Error", "crates/my-core/src/lib.rs"),
        ("crates/cli/src/main.rs", "my_core/net/tcp/Stream", "crates/my-core/src/net/tcp.rs"),
        ("crates/cli/src/main.rs", "std/net/Addr", ""),
        ("src/main/kotlin/org/y/App.kt", "org/x/Cart", "src/main/java/org/x/Cart.java"),
        ("src/main/kotlin/org/y/App.kt", "org/x", "src/main/java/org/x/Cart.java src/main/java/org/x/Item.java"),
        ("lib/main.c", "list.h", "lib/list.h"),
        ("src/main.c", "<sys/time.h>", ""),
        ("index.php", "App/Models/User", "app/Models/User.php"),
        ("Program.cs", "Shop/Billing", "Shop/Billing/Invoice.cs"),
        ("lib/shop.rb", "shop/order", "lib/shop/order.rb"),
        ("main.lua", "plug", "lua/plug/init.lua"),
        ("Sources/App/Main.swift", "Kit", "Sources/Kit/View.swift"),
        ("bin/deploy.sh", "./common.sh", "bin/common.sh"),
    ],
)
def test_an_import_leads_to_its_files_and_a_library_to_none(importer, spec, expected):
    found = resolve(importer, spec, Namesakes(lambda name: [path for path in FILES if name in names_of(path)]))

    assert found == expected.split()
    for path in found:  # Otherwise a search for the file's importers would miss this one.
        assert set(names_of(path)) & set(keys_of_spec(importer, spec))


def test_an_import_is_held_only_against_namesakes_under_the_folder_that_it_names():
    paths = [
        f"app{number}/{file}" for number in range(500) for file in ("models.py", "models/__init__.py", "models.ts")
    ]
    namesakes = Namesakes(lambda name: [path for path in paths if name in names_of(path)])

    assert namesakes.of("python", "models", "app7") == ["app7/models.py", "app7/models/__init__.py"]
    assert resolve("app7/views.ts", "./models", namesakes) == ["app7/models.ts"]
