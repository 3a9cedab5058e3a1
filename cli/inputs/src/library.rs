//! The installed applications: those of OTP, of Elixir and in `ERL_LIBS`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::application::split_directory_name;
use crate::otp::{Otp, find_programs};
use crate::tree::{file_name, has_extension, list, stem};

pub struct Installed {
    pub directory: PathBuf,
    pub from_otp: bool,
    pub modules: Vec<String>,
}

pub struct Library {
    pub applications: BTreeMap<String, Installed>,
    owners: HashMap<String, String>,
}

impl Library {
    /// As on a code path, `ERL_LIBS` comes before OTP, and a newer version before an older one.
    pub fn scan(otp: &Otp) -> Result<Library> {
        let own = std::env::var_os("ERL_LIBS").unwrap_or_default();
        let elixir = find_programs("elixir")
            .next()
            .and_then(|elixir| Some(elixir.ancestors().nth(2)?.join("lib")));
        let elixir = elixir.filter(|lib| lib.join("elixir/ebin").is_dir());
        let otp_lib = otp.root.join("lib");
        let mut library = Library { applications: BTreeMap::new(), owners: HashMap::new() };
        for lib in std::env::split_paths(&own).chain([otp_lib.clone()]).chain(elixir) {
            let mut directories = list(&lib).unwrap_or_default();
            directories
                .sort_by_cached_key(|directory| std::cmp::Reverse(version_numbers(directory)));
            for directory in
                directories.into_iter().filter(|directory| directory.join("ebin").is_dir())
            {
                let name = split_directory_name(&file_name(&directory)).0.to_owned();
                if library.applications.contains_key(&name) {
                    continue;
                }
                let files = list(&directory.join("ebin"))?;
                let modules: Vec<_> =
                    files.iter().filter(|f| has_extension(f, "beam")).map(|f| stem(f)).collect();
                for module in &modules {
                    library.owners.entry(module.clone()).or_insert_with(|| name.clone());
                }
                library
                    .applications
                    .insert(name, Installed { directory, from_otp: lib == otp_lib, modules });
            }
        }
        Ok(library)
    }

    pub fn application_of(&self, module: &str) -> Option<&String> {
        self.owners.get(module)
    }

    pub fn in_otp(&self, application: &str) -> Option<&Installed> {
        self.applications.get(application).filter(|installed| installed.from_otp)
    }
}

fn version_numbers(directory: &Path) -> Vec<u64> {
    let name = file_name(directory);
    split_directory_name(&name)
        .1
        .unwrap_or_default()
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}
