//! Installs the command as a stranger would, takes its source away, and uses it.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The name of the scratch repository, by which cargo's own clones of it are found.
const REPOSITORY: &str = "kriglet-install-check";
/// The workspace's `dev` profile, so that the dependencies are not built again, with the command itself unoptimised.
const PROFILE: [&str; 6] = [
    "profile.dev.opt-level=2",
    "profile.dev.debug=false",
    "profile.dev.build-override.opt-level=0",
    "profile.dev.package.'*'.debug-assertions=false",
    "profile.dev.package.'*'.overflow-checks=false",
    "profile.dev.package.kriglet-host.opt-level=0",
];

pub fn check(shell: &Shell) -> Result<()> {
    let (scratch, root) = (shell.create_temp_dir()?, shell.current_dir());
    let (source, target) = (scratch.path().join(REPOSITORY), root.join("target"));
    let profile: Vec<String> = PROFILE.iter().map(|setting| format!("--config={setting}")).collect();
    let install = |prefix: &str| {
        let (prefix, profile) = (scratch.path().join(prefix), &profile);
        cmd!(shell, "cargo install --quiet --debug --target-dir {target} --root {prefix} {profile...}")
    };

    for path in [
        "Cargo.toml",
        "Cargo.lock",
        "README.md",
        "LICENSE-APACHE",
        "LICENSE-MIT",
        "core",
        "host",
        "tests/xtask",
    ] {
        copy(shell, &root.join(path), &source.join(path))?;
    }
    let _in_scratch = shell.push_dir(scratch.path());
    cmd!(shell, "git -C {source} init --quiet").run()?;
    cmd!(shell, "git -C {source} add .").run()?;
    cmd!(shell, "git -C {source} -c user.name=ci -c user.email= commit --quiet --message=source").run()?;
    install("git")
        .args(["--locked", "--git", &format!("file://{}", source.display()), "kriglet-host"])
        .run()?;

    let (manifest, packages) = (source.join("Cargo.toml"), source.join("target/package"));
    cmd!(shell, "cargo package --quiet --no-verify --manifest-path {manifest} -p kriglet -p kriglet-host")
        .run()?;
    for (name, folder) in [("kriglet-0", "core"), ("kriglet-host-", "host")] {
        let is_it = |path: &&std::path::PathBuf| {
            path.is_file() && path.file_name().is_some_and(|own| own.to_string_lossy().starts_with(name))
        };
        let (all, folder) = (shell.read_dir(&packages)?, shell.create_dir(packages.join(folder))?);
        let package = all.iter().find(is_it).context("cargo made no package")?;
        // A package's files all have one old date, by which cargo would take an earlier build to be fresh.
        cmd!(shell, "tar -xzmf {package} -C {folder} --strip-components=1").run()?;
    }
    // The core comes from its own package, where a published command would take it from the registry.
    let patch = format!("--config=patch.crates-io.kriglet.path='{}'", packages.join("core").display());
    let host = packages.join("host");
    shell.copy_file(root.join("Cargo.lock"), &host)?;
    shell
        .write_file(host.join("Cargo.toml"), shell.read_file(host.join("Cargo.toml"))? + "\n[workspace]\n")?;
    cmd!(shell, "cargo metadata --quiet --format-version=1 --manifest-path {host}/Cargo.toml {patch}")
        .ignore_stdout()
        .run()?;
    install("package").args(["--locked", &patch, "--path"]).arg(&host).run()?;

    shell.remove_path(&source)?;
    let home =
        std::env::var_os("CARGO_HOME").map(Into::into).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let home: std::path::PathBuf = home.context("cargo has no home")?;
    for clones in ["git/db", "git/checkouts"] {
        let is_ours = |path: &std::path::PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(REPOSITORY))
        };
        shell
            .read_dir(home.join(clones))?
            .into_iter()
            .filter(is_ours)
            .try_for_each(|clone| shell.remove_path(clone))?;
    }
    shell.copy_file(root.join("tests/data/eckerle4.csv"), "data.csv")?;
    for prefix in ["git", "package"] {
        let (kriglet, _cache) =
            (scratch.path().join(prefix).join("bin/kriglet"), shell.push_env("KRIGLET_CACHE", "cache"));
        cmd!(shell, "{kriglet} fit data.csv -o model.json --kernel matern32").ignore_stdout().run()?;
        cmd!(shell, "{kriglet} export model.json --lang c -o gp").run()?;
        cmd!(shell, "{kriglet} run model.json").ignore_stdout().run()?;
    }
    Ok(())
}

fn copy(shell: &Shell, from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(shell.write_file(to, shell.read_binary_file(from)?)?);
    }
    shell.read_dir(from)?.iter().try_for_each(|path| copy(shell, path, &to.join(path.strip_prefix(from)?)))
}
