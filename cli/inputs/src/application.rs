//! What an .app file says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beamc_etf::Value;

use crate::{terms, tree};

/// Applications that come with Elixir.
const ELIXIR: &[&str] = &["elixir", "eex", "ex_unit", "iex", "logger", "mix"];

#[derive(Clone)]
pub struct Application {
    pub name: String,
    pub version: String,
    pub required: Vec<String>,
    pub optional: Vec<String>,
    pub licenses: Vec<String>,
}

impl Application {
    pub fn parse(bytes: &[u8], origin: &Path) -> Result<Self> {
        Self::from_text(bytes).with_context(|| origin.display().to_string())
    }

    fn from_text(bytes: &[u8]) -> Result<Self> {
        let term = terms::outline(bytes)?;
        let (name, keys) = match term.as_tuple() {
            Some([tag, Value::Atom(name), keys]) if tag.as_atom() == Some("application") => {
                (name, keys)
            }
            _ => bail!("it does not hold a term of the form {{application, Name, [...]}}"),
        };
        let keys = keys.as_list().context("the application's properties are not a list")?;
        let get = |wanted| {
            keys.iter().find_map(|pair| match pair.as_tuple()? {
                [key, value] if key.as_atom() == Some(wanted) => Some(value),
                _ => None,
            })
        };
        let names = |key| -> Result<Vec<String>> {
            let list = get(key).unwrap_or(&Value::Nil).as_list();
            let names = list
                .and_then(|list| list.iter().map(|name| name.as_atom().map(Into::into)).collect());
            names.with_context(|| format!("{key} is not a list of atoms"))
        };
        let optional = names("optional_applications")?;
        let mut required = [names("applications")?, names("included_applications")?].concat();
        required.retain(|name| !optional.contains(name));
        let version = get("vsn").and_then(Value::as_string).unwrap_or_default();
        let licenses = get("licenses").and_then(Value::as_list).unwrap_or_default();
        let licenses = licenses.iter().filter_map(Value::as_string).collect();
        ensure!(tree::is_file_name(name), "{name:?} cannot name a directory");
        Ok(Self { name: name.clone(), version, required, optional, licenses })
    }

    /// The application whose .app file is in `ebin`, if there is one. Of several, `name` picks.
    pub fn in_directory(ebin: &Path, name: Option<&str>) -> Result<Option<Self>> {
        let mut files = tree::list(ebin)?;
        files.retain(|file| {
            tree::has_extension(file, "app") && name.is_none_or(|name| tree::stem(file) == name)
        });
        files.first().map(|file| Self::parse(&tree::read(file)?, file)).transpose()
    }

    /// Where it goes in the embedded tree.
    pub fn directory(&self) -> PathBuf {
        match self.version.replace(['/', '\0'], "_").as_str() {
            "" => format!("lib/{}", self.name),
            version => format!("lib/{}-{version}", self.name),
        }
        .into()
    }

    pub fn is_elixirs(&self) -> bool {
        ELIXIR.contains(&self.name.as_str())
    }
}

/// `name-version`, split as `code_server` does.
pub fn split_directory_name(directory: &str) -> (&str, Option<&str>) {
    directory.split_once('-').map_or((directory, None), |(name, version)| (name, Some(version)))
}
