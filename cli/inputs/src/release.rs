//! Releases made by mix, relx or systools. The embedded tree has the release's own layout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use beamc_launch::env_sh;
use beamc_launch::manifest::{Program, Release};

use crate::boot::{BootScript, Search};
use crate::draft::Draft;
use crate::finish::trampoline;
use crate::otp::OtherOtp;
use crate::terms;
use crate::tree::{self, EXECUTABLE, file_name, has_extension};

/// Files of a release's version directory that only the start scripts or a person would use.
const SCRIPTS: &[&str] = &["elixir", "elixir.bat", "iex", "iex.bat", "env.bat", "relup"];
/// The same in `bin`.
const TOOLS: &[&str] = &["nodetool", "install_upgrade.escript", "psutil.ps1"];

pub fn add_tarball(
    draft: &mut Draft,
    path: &Path,
    embed_cookie: bool,
) -> Result<(String, Program)> {
    let directory = tempfile::tempdir()?;
    crate::archive::unpack_tarball(path, directory.path())?;
    // A tarball may wrap the release in a directory.
    let mut roots = [directory.path().to_owned()].into_iter().chain(tree::list(directory.path())?);
    let root = roots
        .find(|root| root.join("releases").is_dir())
        .context("the tarball holds no release: it has no releases directory")?;

    // Messages name a file by its place in the tarball.
    let unpacked = format!("{}/", root.display());
    let added = add(draft, &root, embed_cookie).map_err(|error| {
        let message = format!("{error:#}").replace(&unpacked, "");
        if error.is::<OtherOtp>() { anyhow!(OtherOtp(message)) } else { anyhow!(message) }
    })?;
    for note in &mut draft.notes {
        *note = note.replace(&unpacked, "");
    }
    for entry in draft.tree.0.values_mut() {
        if let Ok(inside) = entry.origin.strip_prefix(&root) {
            entry.origin = path.join(inside);
        }
    }
    Ok(added)
}

pub fn add(draft: &mut Draft, root: &Path, embed_cookie: bool) -> Result<(String, Program)> {
    let version = current_version(root)?;
    let embedded = Path::new("releases").join(&version);
    let directory = root.join(&embedded);
    let files = tree::list(&directory)?;
    let (name, erts) = identity(&files)?;

    let search = Search { libraries: vec![root.join("lib")], ebins: Vec::new(), erts: Some(erts) };
    let main = ["start", &name]
        .map(|boot| directory.join(format!("{boot}.boot")))
        .into_iter()
        .find(|boot| boot.is_file());
    let main = main.with_context(|| {
        format!("{} has no start.boot; build the release again", directory.display())
    })?;
    let others = files.iter().filter(|file| has_extension(file, "boot") && **file != main);
    for (file, boot) in
        [(&main, "start.boot".to_owned())].into_iter().chain(others.map(|f| (f, file_name(f))))
    {
        let mut script =
            BootScript::decode(&tree::read(file)?).with_context(|| file.display().to_string())?;
        script.resolve(draft, &search)?;
        draft.boot_scripts.insert(embedded.join(boot), script);
    }

    draft.tree.copy(root, "".as_ref(), &mut draft.allowance, |path| {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        match parts[..] {
            ["lib" | "tmp" | "log" | "erl_crash.dump" | ".erlang.cookie"] => false,
            [top] => !top.starts_with("erts-") && !top.ends_with(".tar.gz"),
            ["bin", file] => {
                !(TOOLS.contains(&file)
                    || has_extension(path, "boot")
                    || file.starts_with(&format!("{name}-")))
            }
            ["releases", "COOKIE"] => embed_cookie,
            ["releases", other] => other == version || root.join(path).is_file(),
            // What relx made from a template on this machine may hold this machine's secrets.
            ["releases", _, file] if directory.join(format!("{file}.src")).exists() => false,
            ["releases", _, file] => {
                !SCRIPTS.contains(&file)
                    && !has_extension(path, "script")
                    && !has_extension(path, "boot")
            }
            _ => true,
        }
    })?;
    let start_script = draft.tree.0.remove(&Path::new("bin").join(&name));
    draft.tree.insert(Path::new("bin").join(&name), trampoline(""), EXECUTABLE);

    if directory.join("relup").exists() {
        draft.notes.push("the relup is left out; to change version, replace the executable".into());
    }
    check_config(draft, &embedded.join("sys.config"));
    let release = Release { name: name.clone(), version };
    let program = if directory.join("env.sh").is_file() {
        check_env_sh(draft, &embedded.join("env.sh"))?;
        if !embed_cookie && root.join("releases/COOKIE").exists() {
            draft.notes.push(
                "releases/COOKIE is left out. Set RELEASE_COOKIE where the node runs to use rpc, \
                 remote or clustering, or build with --embed-cookie"
                    .into(),
            );
        }
        Program::Mix(release)
    } else if let Some(script) = start_script {
        check_hooks(draft, &String::from_utf8_lossy(&script.bytes));
        Program::Relx(release)
    } else {
        Program::Systools(release)
    };
    Ok((name, program))
}

/// What `start_erl.data` says, or else the only version there is.
fn current_version(root: &Path) -> Result<String> {
    let mut versions = tree::list(&root.join("releases"))?;
    versions.retain(|directory| directory.is_dir());
    let versions: Vec<_> = versions.iter().map(|directory| file_name(directory)).collect();
    let data = root.join("releases/start_erl.data");
    if data.exists() {
        let text = tree::read(&data)?;
        let named = String::from_utf8_lossy(&text).split_whitespace().nth(1).map(str::to_owned);
        return named.filter(|named| versions.contains(named)).with_context(|| {
            format!(
                "{} names no version that is in releases/; build the release again",
                data.display()
            )
        });
    }
    match &versions[..] {
        [only] => Ok(only.clone()),
        [] => bail!("releases/ holds no version; build the release again"),
        _ => bail!(
            "releases/ holds the versions {}; name one in releases/start_erl.data",
            versions.join(", ")
        ),
    }
}

/// The release's name and ERTS version, from its .rel file.
fn identity(files: &[PathBuf]) -> Result<(String, String)> {
    let stock = ["start_clean", "start_sasl", "no_dot_erlang"];
    let rel = files
        .iter()
        .find(|file| has_extension(file, "rel") && !stock.contains(&tree::stem(file).as_str()));
    let rel = rel.context("the release has no .rel file; build it again")?;
    let term = terms::outline(&tree::read(rel)?).with_context(|| rel.display().to_string())?;
    let identity = || {
        let [_, id, erts, _] = term.as_tuple()? else { return None };
        let name = id.as_tuple()?.first()?.as_string()?;
        // systools allows a title in place of a name.
        let name =
            if tree::is_file_name(&name) && !name.contains(' ') { name } else { tree::stem(rel) };
        Some((name, erts.as_tuple()?.get(1)?.as_string()?))
    };
    identity().with_context(|| {
        format!(
            "{} does not hold a term of the form {{release, {{Name, Vsn}}, {{erts, Vsn}}, [...]}}",
            rel.display()
        )
    })
}

fn check_env_sh(draft: &mut Draft, embedded: &Path) -> Result<()> {
    let script = draft.tree.0.get_mut(embedded).context("env.sh is missing")?;
    let name = script.origin.display();
    if script.bytes.contains(&0) || script.bytes.starts_with("\u{feff}".as_bytes()) {
        bail!("{name} is not plain text to a shell; save it as UTF-8 without a byte order mark");
    }
    // A shell would take a carriage return as part of a value.
    if script.bytes.contains(&b'\r') {
        let lines = script.bytes.split(|&byte| byte == b'\n');
        let lines = lines
            .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
        script.bytes = lines.collect::<Vec<_>>().join(&b'\n');
        draft.notes.push(format!("{name} is embedded with Unix line endings"));
    }
    if let Err(line) = env_sh::Script::parse(&script.bytes) {
        draft.notes.push(format!(
            "{name}:{line} is more than an assignment, so the executable needs /bin/sh to start. \
             The shell cannot see files under $RELEASE_ROOT"
        ));
    }
    Ok(())
}

/// Only a note, since the file may be a template or be replaced at run time.
fn check_config(draft: &mut Draft, embedded: &Path) {
    if let Some(config) = draft.tree.0.get(embedded)
        && let Err(error) = terms::outline(&config.bytes)
    {
        draft
            .notes
            .push(format!("the release may not start with {}: {error}", config.origin.display()));
    }
}

/// relx writes its hooks into the start script as lines such as `PRE_START_HOOKS="..."`.
fn check_hooks(draft: &mut Draft, script: &str) {
    for (variable, hooks) in script.lines().filter_map(|line| line.split_once("=\"")) {
        let hooks = hooks.trim_end_matches('"');
        if (variable.starts_with("PRE_") || variable.starts_with("POST_"))
            && variable.ends_with("_HOOKS")
            && !hooks.is_empty()
        {
            draft.notes.push(format!(
                "the executable does not run the start script's {variable}: {hooks}"
            ));
        }
    }
}
