//! Lists the public API of the libraries that hosts depend on.
//!
//! Changing or removing a line that the manual shows needs a step to upgrade, in the changelog.

use std::path::Path;
use std::process::Command;

fn listing(package: &str, features: &str) -> String {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("public-api");
    let status = Command::new(env!("CARGO"))
        .args(["rustdoc", "--quiet", "--lib", "--package", package, "--features", features])
        .arg("--target-dir")
        .arg(&target)
        .args(["--", "-Z", "unstable-options", "--output-format", "json"])
        // Lets the stable toolchain write JSON.
        .env("RUSTC_BOOTSTRAP", "1")
        .status()
        .unwrap();
    assert!(status.success(), "rustdoc failed on {package}");
    let json = target.join("doc").join(package.replace('-', "_")).with_extension("json");
    let api =
        public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
    // These two traits are unstable, so nobody can depend on them.
    let is_stable = |item: &String| !item.contains("::Freeze for") && !item.contains("UnsafeUnpin");
    api.items()
        .map(ToString::to_string)
        .filter(is_stable)
        .map(|item| without_private_paths(&item) + "\n")
        .collect()
}

/// Shortens `ciranda::cx::Cx` to `ciranda::Cx`, so that moving a file changes no listing.
fn without_private_paths(item: &str) -> String {
    let shorten = |mut path| {
        while let Some((module, rest)) = str::split_once(path, "::")
            && module.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        {
            path = rest;
        }
        path
    };
    let mut pieces = item.split("ciranda::");
    let start = pieces.next();
    start.into_iter().chain(pieces.map(shorten)).collect::<Vec<_>>().join("ciranda::")
}

#[test]
#[ignore = "rustdoc's output differs between toolchains; .ci/public-api runs it"]
fn the_public_api_is_as_listed() {
    for (package, features) in
        [("ciranda", "jit,macros,persist,serde"), ("ciranda-runtime", "io"), ("ciranda-tools", "")]
    {
        insta::assert_snapshot!(package, listing(package, features));
    }
}
