//! Everything that a release consists of, in `dist/`.

use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use toolweir_toolchain::modules::{Modules, NAMES, Profile};
use toolweir_toolchain::{envoy, playground, run, target_dir, workspace};

use crate::{cargo, dist, release};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn everything() -> Result<()> {
    run(&mut release("build")?)?;
    let programs = target_dir().join("release");
    let in_dist = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(dist());
        command
    };
    let toolweir = || in_dist(&programs.join("toolweir"));
    run(toolweir().args(["modules", "--out", "."]))?;
    run(toolweir().arg("schema").stdout(File::create(dist().join("toolweir.schema.json"))?))?;

    let archive = format!("toolweir-{VERSION}-{ARCH}-{OS}.tar.gz");
    let mut tar = in_dist(Path::new("tar"));
    run(tar.args(["-czf", &archive, "-C"]).arg(&programs).args(["toolweir", "-C"]).arg(workspace()).arg("LICENSE"))?;
    let dockerfile = include_str!("../Dockerfile").replace("{envoy}", envoy::CURRENT).replace("{archive}", &archive);
    fs::write(dist().join("Dockerfile"), dockerfile)?;

    let site = playground::build(Profile::Release)?;
    playground::copy(&site, &dist().join("playground"))?;

    let mut files = packages(&site)?;
    files.extend(playground::files(&site)?.iter().map(|(name, _)| format!("playground/{name}")));
    files.extend(NAMES.iter().flat_map(|name| [format!("{name}.wasm"), format!("{name}-higress.wasm")]));
    files.extend([archive, "Dockerfile".into(), "toolweir.schema.json".into()]);
    files.sort();
    run(in_dist(Path::new("sha256sum")).args(files).stdout(File::create(dist().join("SHA256SUMS"))?))?;
    eprintln!("The release is in {}", dist().display());
    Ok(())
}

/// Packages the CLI and the crates that it needs into `dist/crates`, and returns the files' names. The CLI's package carries the
/// built modules and the playground, so that installing it takes no wasm target.
fn packages(site: &Path) -> Result<Vec<String>> {
    let tree = cargo("tree").args(["--package=toolweir", "--edges=no-dev", "--prefix=none"]).output()?;
    ensure!(tree.status.success(), "cargo tree failed: {}", String::from_utf8_lossy(&tree.stderr));
    let tree = String::from_utf8(tree.stdout)?;
    let names: BTreeSet<_> =
        tree.lines().filter_map(|line| line.split(' ').next()).filter(|name| name.starts_with("toolweir")).collect();

    let (built, carried) = (Modules::prebuilt(dist()), workspace().join("tool/cli/modules"));
    fs::create_dir_all(&carried)?;
    for name in NAMES {
        fs::copy(built.path(name), carried.join(name).with_extension("wasm"))?;
    }
    playground::copy(site, &carried.join("playground"))?;
    // A lock file could be made only once the crates' own dev-dependencies were on a registry.
    let options = ["--no-verify", "--exclude-lockfile", "--allow-dirty", "--quiet"];
    let outcome = run(cargo("package").args(options).args(names.iter().flat_map(|name| ["--package", name])));
    // Left there, they would be embedded in place of freshly built ones.
    fs::remove_dir_all(carried)?;
    outcome?;

    fs::create_dir_all(dist().join("crates"))?;
    let keep = |name| {
        let file = format!("{name}-{VERSION}.crate");
        fs::copy(target_dir().join("package").join(&file), dist().join("crates").join(&file))?;
        Ok(format!("crates/{file}"))
    };
    names.into_iter().map(keep).collect()
}
